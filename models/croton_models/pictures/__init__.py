"""Pictures of what a model learned. Importing any of them imports matplotlib."""
