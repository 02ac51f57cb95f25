"""A simulation of how llama.cpp loads and runs a grammar."""
