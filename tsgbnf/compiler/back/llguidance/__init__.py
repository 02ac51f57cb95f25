"""The back end for llguidance: its dialect of Lark, with tokens as lexemes."""
