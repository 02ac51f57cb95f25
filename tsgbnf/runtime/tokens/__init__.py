"""A model's tokens, as bytes."""
