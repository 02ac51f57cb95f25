"""Rules over tokens and gaps, and which token wins."""
