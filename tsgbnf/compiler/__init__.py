"""From a source grammar to GBNF. pipeline.py lists the passes in order."""
