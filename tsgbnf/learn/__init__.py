"""Learn a stand-in for an external scanner, by watching and probing the compiled parser."""
