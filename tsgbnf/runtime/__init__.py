"""Constrained decoding under any GBNF grammar."""

from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.blocks import Block
from tsgbnf.runtime.decode.checking import Checker, Objection
from tsgbnf.runtime.decode.extraction import extract_code
from tsgbnf.runtime.decode.generation import Generation, generate
from tsgbnf.runtime.decode.overruled import Overruling
from tsgbnf.runtime.decode.replies import Reply, StopReason
from tsgbnf.runtime.models import load_model
from tsgbnf.runtime.models.protocol import LanguageModel
from tsgbnf.runtime.parsing.recognizer import Recognizer, Status, Verdict
from tsgbnf.runtime.samplers import sample
from tsgbnf.runtime.samplers.results import Run, RunEnd, Sample
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

__all__ = [
    "Block",
    "Checker",
    "Constraint",
    "Generation",
    "LanguageModel",
    "Matcher",
    "Objection",
    "Overruling",
    "Recognizer",
    "Reply",
    "Run",
    "RunEnd",
    "Sample",
    "Status",
    "StopReason",
    "Verdict",
    "Vocabulary",
    "extract_code",
    "generate",
    "load_model",
    "sample",
]
