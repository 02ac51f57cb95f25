"""The parser over bytes, which knows no vocabulary."""
