"""Print each stage as a grammar, for `tsgbnf convert --dump` and for the passes' tests."""

# In the pipeline's order.
STAGES = (
    "source",
    "rules",
    "precedence",
    "flat",
    "tokens",
    "boxes",
    "pushdown",
    "lexing",
    "lowered",
)
