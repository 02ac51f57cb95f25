"""GBNF shaped for llama.cpp."""
