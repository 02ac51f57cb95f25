"""The type of each stage, and the automata and sets that they are made of."""
