"""A logits processor for llama-cpp-python's completions and chat."""

import inspect
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsgbnf.errors import MissingExtraError
from tsgbnf.runtime.adapters.tracker import Ids, Tracker
from tsgbnf.runtime.constraint import Constraint, Matcher
from tsgbnf.runtime.decode.odds import restrict
from tsgbnf.runtime.decode.replies import Reply
from tsgbnf.runtime.errors import IllegalTokenError, VocabularyError, all_masked

try:
    from llama_cpp import Llama, LogitsProcessorList
    from llama_cpp.llama_tokenizer import LlamaTokenizer
except ModuleNotFoundError as error:
    raise MissingExtraError(str(error.name), "llama-cpp") from None

from tsgbnf.runtime.models.llama_cpp import read_vocabulary, token_bytes

__all__ = ["GrammarLogitsProcessor", "read_vocabulary"]

_Tokens = Generator[int, Sequence[int] | None, None]


class GrammarLogitsProcessor:
    """Keeps a completion within the grammar. With `max_tokens`, steers it to an ending in time.

    `grammar` is GBNF text, or a Constraint on `read_vocabulary(llm)`. `prefix` is the start of the
    text, where the prompt ends with one, and `suffix` its end. This also mends `llm` itself: see
    `_mend`.
    """

    def __init__(
        self,
        llm: Llama,
        grammar: str | Constraint,
        *,
        max_tokens: int | None = None,
        prefix: str = "",
        suffix: str = "",
    ) -> None:
        self.constraint = (
            Constraint(grammar, read_vocabulary(llm)) if isinstance(grammar, str) else grammar
        )
        if len(self.constraint.vocabulary) != llm.n_vocab():
            raise VocabularyError(
                "the constraint was built for another model's vocabulary",
                place=llm.model_path,
                remedy="pass the GBNF text, or build the constraint on read_vocabulary(llm)",
            )
        self._tracker = Tracker(self.constraint, max_tokens, prefix, suffix)
        self._ids: Ids = np.zeros(0, dtype=np.intc)
        self._call: object = None
        self._failure: BaseException | None = None
        _mend(llm)

    def __call__(self, input_ids: Ids, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            if self._call is None:  # else ours are better: theirs include unverified drafts
                self._ids = np.array(input_ids)
            matcher = self._follow()
            masked = restrict(np.ascontiguousarray(scores), matcher.mask())
            if not masked.max() > -np.inf:
                raise all_masked(matcher.token_count)
        except BaseException as error:
            # An exception does not get past llama.cpp, so leave it nothing to do but stop.
            scores[:] = -np.inf
            scores[list(self.constraint.vocabulary.stop_ids)] = 0
            self._failure = error
            if self._call is None:
                raise
            return scores
        return masked

    def result(self) -> Reply:
        """The text and stop reason of the last generation."""
        if self._failure:
            raise self._failure
        return self._tracker.result(self._ids)

    def _follow(self) -> Matcher:
        state = self._tracker.follow(self._ids[None], self._call)[0].state
        if isinstance(state, IllegalTokenError):
            raise state
        return state

    def _watch(self, prompt: Sequence[int], tokens: _Tokens) -> _Tokens:
        """Pass on a generation's tokens, each once it is known to be legal."""
        self._call = call = object()
        self._ids, self._failure = np.array(prompt, dtype=np.intc), None
        try:
            for token in tokens:
                if self._failure:
                    raise self._failure
                self._ids = np.append(self._ids, token)
                self._follow()
                if (yield token):
                    raise IllegalTokenError(
                        "tokens were sent into a generation under a grammar",
                        remedy="put them in the prompt, and give their text as `prefix`",
                    )
        finally:
            if self._call is call:
                self._call = None


def _mend(llm: Llama) -> None:
    """Close the three ways in which this Llama would hand back text that breaks the grammar.

    It swallows a processor's exceptions, drops all processors when given `logit_bias`, and leaves
    tokens of more than 32 bytes out of its text.
    """
    if getattr(llm.generate, "func", None) is not _generate:
        llm.generate = partial(_generate, llm.generate)
        llm.create_completion = partial(_create_completion, llm.create_completion)
    if type(llm.tokenizer_) is LlamaTokenizer:
        llm.tokenizer_ = _WholeTokenizer(llm)


def _generate(original: Callable[..., _Tokens], /, *args: Any, **kwargs: Any) -> _Tokens:
    given = inspect.signature(original).bind(*args, **kwargs).arguments
    tokens = original(*args, **kwargs)
    for processor in given.get("logits_processor") or ():
        if isinstance(processor, GrammarLogitsProcessor):
            tokens = processor._watch(given["tokens"], tokens)
    return tokens


def _create_completion(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(original).bind(*args, **kwargs)
    if (processors := call.arguments.get("logits_processor")) is not None:
        alone = isinstance(processors, GrammarLogitsProcessor)
        call.arguments["logits_processor"] = _Processors([processors] if alone else processors)
    return original(*call.args, **call.kwargs)


class _Processors(LogitsProcessorList):
    def extend(self, more: Iterable[Any]) -> "_Processors":
        """The library adds its `logit_bias` with this, and goes on with the return value."""
        return _Processors([*more, *self])


class _WholeTokenizer(LlamaTokenizer):
    def __init__(self, llm: Llama) -> None:
        super().__init__(llm)
        # The library spells the whole completion again after every token.
        self._bytes = cache(partial(token_bytes, llm._model.vocab))

    def detokenize(
        self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False
    ) -> bytes:
        text = b"".join(self._bytes(token, special) for token in tokens)
        begins_text = len(tokens) > 0 and tokens[0] == self._model.token_bos()
        return text.removeprefix(b" ") if begins_text else text
