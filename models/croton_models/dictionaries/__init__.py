"""Features learned without labels, after Coates and Ng: dictionaries of patches, and their codes.

A dictionary is an array with an atom in each row.
"""
