"""A logits processor for transformers' `generate()`."""

import inspect
import math
from collections.abc import Sequence

import numpy as np

from tsgbnf.errors import MissingExtraError
from tsgbnf.runtime.adapters.tracker import Row, Tracker
from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.replies import Reply
from tsgbnf.runtime.errors import IllegalTokenError, all_masked

try:
    import torch
    from transformers import GenerationMixin, LogitsProcessor
except ModuleNotFoundError as error:
    raise MissingExtraError(str(error.name), "transformers") from None

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__


class GrammarLogitsProcessor(LogitsProcessor):
    """Keeps every row within the grammar. With `max_tokens`, steers each to an ending in time.

    `prefix` is the start of the text, where the prompts end with one, and `suffix` its end.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        constraint: Constraint,
        *,
        max_tokens: int | None = None,
        prefix: str = "",
        suffix: str = "",
    ) -> None:
        self._tracker = Tracker(constraint, max_tokens, prefix, suffix)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = self._tracker.follow(input_ids.cpu().numpy(), _generate_call())
        allowed = np.zeros(scores.shape, dtype=np.bool_)
        for line, row in zip(allowed, rows, strict=True):
            if isinstance(row.state, Matcher):
                mask = row.state.mask()[: len(line)]
                line[: len(mask)] = mask
        keep = torch.from_numpy(allowed).to(scores.device)
        # Not in place: prompt lookup passes the same scores again.
        masked = torch.where(keep, scores, -math.inf)
        for index, row in enumerate(rows):
            if isinstance(row.state, Matcher) and row.state.is_stopped:
                # Another processor may have banned the stop ids, and sampling needs some token.
                masked[index].masked_fill_(keep[index], 0.0)
        _require_a_way_on(rows, (masked.amax(dim=-1) > -math.inf).tolist())
        return masked

    def result(self, sequence: torch.Tensor | Sequence[int]) -> Reply:
        """The text and stop reason of one row that the last `generate()` returned."""
        return self._tracker.result(torch.as_tensor(sequence).cpu().numpy())

    def reset(self) -> None:
        """Take the next rows as prompts. Only a decoding loop of your own needs this."""
        self._tracker.reset()


def _require_a_way_on(rows: list[Row], is_open: list[bool]) -> None:
    """Beam search fills spare beams with masked tokens, so one open row a prompt is enough."""
    open_prompts = {row.prompt for row, opened in zip(rows, is_open, strict=True) if opened}
    for row in rows:
        if row.prompt not in open_prompts:
            if isinstance(row.state, IllegalTokenError):
                raise row.state
            raise all_masked(row.state.token_count)


def _generate_call() -> object:
    """An object that stands for the outermost `generate()` under way, if there is one.

    transformers tells a processor nothing when a call starts, and the ids cannot say: a new prompt
    may be an old one with some of its output, just like a row that assisted decoding rewound.
    The mark is left among the frame's locals, since holding the frame would hold its tensors.
    """
    frame, outermost = inspect.currentframe(), None
    while frame := frame and frame.f_back:
        if frame.f_code is _GENERATE:
            outermost = frame
    return outermost and outermost.f_locals.setdefault("tsgbnf call", object())
