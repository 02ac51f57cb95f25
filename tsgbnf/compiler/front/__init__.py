"""Reading grammar.json, Lark and GBNF, and fetching a pinned grammar."""
