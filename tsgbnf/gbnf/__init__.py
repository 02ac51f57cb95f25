"""GBNF itself: its model, parser and printer."""
