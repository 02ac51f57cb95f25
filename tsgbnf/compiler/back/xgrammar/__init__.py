"""GBNF in the shape that XGrammar compiles and masks quickly."""
