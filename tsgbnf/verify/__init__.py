"""Comparison of a GBNF grammar with real parsers. `tsgbnf verify` is its public face."""
