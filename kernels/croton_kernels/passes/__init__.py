"""Passes over a routine that do not depend on the target."""
