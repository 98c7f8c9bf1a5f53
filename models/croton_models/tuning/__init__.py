"""The search for a model's settings, on Optuna."""
