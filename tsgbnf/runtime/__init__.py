"""Constrained decoding under any GBNF grammar."""

from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.recognizer import Recognizer, Status, Verdict
from tsgbnf.runtime.vocabulary import Vocabulary

__all__ = ["Constraint", "Matcher", "Recognizer", "Status", "Verdict", "Vocabulary"]
