"""Asking a model for the text between a prefix and a suffix, in the tokens that it learnt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tsgbnf.runtime.decode.odds import Scores
from tsgbnf.runtime.decode.replies import Frame
from tsgbnf.runtime.errors import ModelError
from tsgbnf.runtime.models.protocol import LanguageModel
from tsgbnf.runtime.tokens.vocabulary import Vocabulary


class Marks(NamedTuple):
    """The tokens that stand before each part."""

    prefix: str
    suffix: str
    middle: str
    """Empty if the suffix comes first, and the prefix runs on into the middle."""


_MARKS = (
    Marks("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    Marks("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    Marks("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),
    Marks(*(f"<\uff5cfim\u2581{part}\uff5c>" for part in ("begin", "hole", "end"))),
    Marks("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
    *(Marks(f"{space}<PRE>", f"{space}<SUF>", f"{space}<MID>") for space in ("\u2581", " ", "")),
    Marks("[PREFIX]", "[SUFFIX]", ""),
)
# A middle ends as a file or a document does, which a chat model's stop ids often leave out.
_ENDINGS = (
    *("<|endoftext|>", "<|fim_pad|>", "<fim_pad>", "<fim-pad>", "<|repo_name|>", "<|file_sep|>"),
    *("<file_sep>", "<|file_separator|>", "\u2581<EOT>", " <EOT>", "<EOT>"),
    "<\uff5cend\u2581of\u2581sentence\uff5c>",
)


def marks_of(vocabulary: Vocabulary) -> Marks | None:
    usable = (m for m in _MARKS if None not in map(vocabulary._id_of, filter(None, m)))
    return next(usable, None)


def ask(model: LanguageModel, prompt: str, frame: Frame, marks: Marks) -> tuple[list[int], int]:
    """The ids, and where the prefix ends among them. The prompt stands above it, as it is."""
    before = marks.prefix + prompt + "\n" * bool(prompt and prompt[-1] != "\n") + frame.prefix
    after = marks.suffix + frame.suffix
    text = before + after + marks.middle if marks.middle else after + before
    ids = model.encode(text, raw=True, prefix="")
    if (divider := model.vocabulary._id_of(marks.suffix)) not in ids:
        raise ModelError(
            f"the tokenizer does not read {marks.suffix} as the token of that name",
            place=model.name,
            remedy="try another copy of the model",
        )
    return ids, ids.index(divider) if marks.middle else len(ids)


class Filling:
    """A model whose every way to end a middle counts as its stop token."""

    def __init__(self, model: LanguageModel) -> None:
        self.name = model.name
        self.vocabulary = vocabulary = model.vocabulary
        self.context_size = model.context_size
        self._model = model
        self._stop = min(vocabulary.stop_ids)
        ids = {id for name in _ENDINGS if (id := vocabulary._id_of(name)) is not None}
        self._endings = sorted(ids - vocabulary.stop_ids)

    def encode(self, prompt: str, *, raw: bool, prefix: str) -> list[int]:
        return self._model.encode(prompt, raw=raw, prefix=prefix)

    def logits(self, tokens: Sequence[int]) -> Scores:
        logits = self._model.logits(tokens)
        if endings := [id for id in self._endings if id < len(logits)]:
            logits = logits.copy()
            logits[self._stop] = np.logaddexp.reduce(logits[[self._stop, *endings]])
            logits[endings] = -np.inf
        return logits
