"""From rules to a deterministic pushdown network."""
