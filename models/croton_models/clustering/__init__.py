"""Groups of similar rows: K-means, hierarchies, and what tells the groups apart."""
