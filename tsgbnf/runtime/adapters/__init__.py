"""Logits processors for other libraries' generation loops: one core, and a module for each."""
