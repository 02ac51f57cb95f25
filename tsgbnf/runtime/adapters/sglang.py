"""A grammar back end for SGLang: GBNF runs in our runtime, and all else in its XGrammar."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving

from tsgbnf.errors import TsgbnfError
from tsgbnf.runtime.constraint import Constraint
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

_WARM_SECONDS = 15  # SGLang aborts a request whose grammar takes about 50
# A grammar's caches are bounded by its size, and SGLang's own cache of 1 GiB is charged that bound.
_LEAST_BYTES, _MOST_BYTES, _BYTES_PER_CHARACTER = 32 << 20, 320 << 20, 2000

_log = logging.getLogger(__name__)


def create_backend(
    tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int] | None
) -> BaseGrammarBackend:
    """With the settings that SGLang applies to its own back ends, but not to a registered one."""
    serving = get_serving()
    backend = Backend(
        tokenizer,
        vocab_size,
        list(eos_token_ids or ()) or None,
        any_whitespace=not serving.constrained_json_disable_any_whitespace,
        max_whitespace_cnt=serving.constrained_json_max_whitespace_cnt,
    )
    if not serving.reasoning_parser:
        return backend
    parser = ReasoningParser(
        model_type=serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
    )
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend  # SGLang has warned that grammars start at the first token
    return ReasonerGrammarBackend(
        backend, parser, tokenizer, enable_strict_thinking=serving.enable_strict_thinking
    )


class Backend(XGrammarGrammarBackend):
    def __init__(
        self, tokenizer: Any, vocab_size: int, stop_ids: list[int] | None, **settings: Any
    ) -> None:
        super().__init__(tokenizer, vocab_size, stop_ids, **settings)
        whole = Vocabulary.from_transformers(tokenizer, stop_ids=stop_ids)
        # A tokenizer may have tokens that its model has no logits for.
        self._vocabulary = Vocabulary(
            whole.tokens[:vocab_size],
            (id for id in whole.stop_ids if id < vocab_size),
            names={name: id for name, id in whole.names.items() if id < vocab_size},
        )

    def dispatch_ebnf(self, key_string: str) -> BaseGrammarObject:
        """Runs in SGLang's pool of threads."""
        memory = min(max(_BYTES_PER_CHARACTER * len(key_string), _LEAST_BYTES), _MOST_BYTES)
        try:
            constraint = Constraint(
                key_string, self._vocabulary, name="ebnf", cache_bytes=memory, cache=True
            )
            constraint.matcher().mask()
            constraint.warm(_WARM_SECONDS)
        except TsgbnfError as error:
            return self._in_xgrammar(key_string, error)
        return Grammar(constraint, key_string, memory, GrammarStats(dispatch_type="ebnf"))

    def _in_xgrammar(self, text: str, refusal: TsgbnfError) -> BaseGrammarObject:
        """XGrammar reads more than GBNF, and a request that worked with it should go on working."""
        grammar = super().dispatch_ebnf(text)
        if isinstance(grammar, InvalidGrammarObject):
            return InvalidGrammarObject(f"{refusal}\nXGrammar: {grammar.error_message}")
        _log.warning("XGrammar runs a grammar that tsgbnf refuses: %s", refusal)
        return grammar

    def compile_framed_grammar(self, grammar: Any, frame: Callable[..., Any]) -> Any:
        """Some reasoning parsers put the grammar in a structural tag, which only XGrammar runs."""
        if isinstance(grammar, Grammar):
            grammar = super().dispatch_ebnf(grammar.key_string)
            if isinstance(grammar, InvalidGrammarObject):
                return grammar
        return super().compile_framed_grammar(grammar, frame)


class Grammar(BaseGrammarObject):
    """One request's text. Its masks have XGrammar's layout, so a batch may hold both kinds."""

    allocate_vocab_mask = staticmethod(XGrammarGrammarBackend.allocate_vocab_mask)
    move_vocab_mask = staticmethod(XGrammarGrammarBackend.move_vocab_mask)
    apply_vocab_mask = staticmethod(XGrammarGrammarBackend.apply_vocab_mask)

    def __init__(
        self, constraint: Constraint, key_string: str, memory: int, stats: GrammarStats
    ) -> None:
        super().__init__()
        self.key_string = key_string
        self.grammar_stats = stats
        self._constraint = constraint
        self._memory = memory
        self._matcher = constraint.matcher()

    def accept_token(self, token: int) -> None:
        if self.is_terminated():
            return
        try:
            self._matcher.advance(token)
        except TsgbnfError as error:
            raise ValueError(str(error)) from None  # SGLang then aborts this request alone
        self.current_token = token

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        trial = self._matcher.copy()
        for token in tokens:
            if trial.is_stopped or not trial.allows(token):
                return False
            trial.advance(token)
        if tokens:
            self._matcher, self.current_token = trial, tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)

    def is_terminated(self) -> bool:
        return self._matcher.is_stopped

    def fill_vocab_mask(self, vocab_mask: Any, idx: int) -> None:
        try:
            self._matcher.fill_bitmask(vocab_mask, idx)
        except TsgbnfError as error:
            # Raising here would stop the scheduler. A token that is refused ends only this request.
            _log.error("%s", error)
            stop = min(self._constraint.vocabulary.stop_ids)
            vocab_mask[idx] = 0
            vocab_mask[idx].numpy().view("<u4")[stop // 32] = 1 << stop % 32

    def copy(self) -> Grammar:
        """At the start of the text, as XGrammar's copy is."""
        stats = replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        return Grammar(self._constraint, self.key_string, self._memory, stats)

    def memory_size_bytes(self) -> int:
        return self._memory
