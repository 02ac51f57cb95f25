"""The back ends: one folder for each engine."""
