"""Generating, and reading what a model wrote."""
