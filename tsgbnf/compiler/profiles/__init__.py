"""Reading, applying and drafting profiles."""
