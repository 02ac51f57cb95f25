"""The same outer grammars for llguidance, whose lexer is greedy and never backs up."""
