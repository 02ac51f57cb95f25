"""What generation and the samplers need of a language model."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from tsgbnf.runtime.decode.odds import Scores
from tsgbnf.runtime.errors import ModelError
from tsgbnf.runtime.tokens.vocabulary import Vocabulary


class LanguageModel(Protocol):
    name: str
    vocabulary: Vocabulary
    context_size: int | None

    def encode(self, prompt: str, *, raw: bool, prefix: str) -> list[int]:
        """The ids of the prompt, in the chat template unless `raw`, then of the reply's start."""

    def logits(self, tokens: Sequence[int]) -> Scores:
        """The next token's log-probabilities, up to a constant. The caller may keep the array."""


def checked_logits(model: LanguageModel, tokens: Sequence[int]) -> Scores:
    logits = model.logits(tokens)
    if not np.isfinite(highest := logits.max()):
        raise ModelError(
            f"the model's highest score is {highest} after {len(tokens)} tokens",
            place=model.name,
            remedy="try --dtype float32, or another copy of the model",
        )
    return logits


@contextlib.contextmanager
def failing_template(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a template is a program, and may raise anything
        raise ModelError(
            f"its chat template fails: {str(error).strip() or type(error).__name__}",
            place=name,
            remedy="give --raw, and write the prompt in the model's own format",
        ) from error


def reusable_length(cached: Sequence[int], tokens: Sequence[int]) -> int:
    """How much of a key-value cache serves `tokens`. The last is run again, for its scores."""
    length = min(len(cached), len(tokens) - 1)
    if cached[:length] == tokens[:length]:
        return length
    return next(index for index in range(length) if cached[index] != tokens[index])


def first_token(bos_id: int | None, name: str) -> list[int]:
    """What stands for an empty prompt."""
    if bos_id is None or bos_id < 0:
        raise ModelError(
            "the prompt is empty, and the model has no token to begin a text with",
            place=name,
            remedy="give a prompt",
        )
    return [bos_id]
