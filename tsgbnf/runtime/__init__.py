"""Constrained decoding under any GBNF grammar."""

from tsgbnf.runtime.recognizer import Recognizer, Status, Verdict

__all__ = ["Recognizer", "Status", "Verdict"]
