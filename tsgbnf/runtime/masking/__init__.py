"""From parser states to masks over a vocabulary."""
