"""The entry point that gives SGLang `--grammar-backend tsgbnf`.

Every process of SGLang runs it, so the back end is imported only once it is chosen.
"""

from typing import Any

NAME = "tsgbnf"


def register() -> None:
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    add_grammar_backend_choices([NAME])
    register_grammar_backend(NAME, _create)


def _create(
    server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None
) -> Any:
    from tsgbnf.runtime.adapters.sglang import create_backend

    return create_backend(tokenizer, vocab_size, eos_token_ids)
