"""Read a grammar as tree-sitter's generator does: its tokens' order, and its parse precedence."""
