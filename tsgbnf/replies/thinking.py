"""A reasoning model's thinking: free text up to a marker, before the answer."""

from typing import NamedTuple

from tsgbnf.gbnf.model import (
    ROOT,
    Alt,
    Expr,
    Grammar,
    Literal,
    Ref,
    Repeat,
    Seq,
    TokenRef,
    alt,
    seq,
)
from tsgbnf.replies.continuations import Continuations
from tsgbnf.replies.rules import LINE_BREAK, any_number, none_of, under

MAX_GAP = 4  # line breaks between the thinking and the answer
THOUGHT = "think--0"
_STATE = "think--{}"
ANSWER = "think--answer"


class Markers(NamedTuple):
    opening: str
    """Empty if the prompt has opened the thinking."""
    closing: str


USUAL = Markers("<think>", "</think>")


def with_thinking(answer: Grammar, markers: Markers, as_tokens: bool = False) -> Grammar:
    """An answer that has no thinking before it may not start with the opening marker.

    Otherwise a draft in the thinking could pass for the answer. Holes are not looked into.
    """
    answer = under(answer, ANSWER)
    opening, closing = (TokenRef(text=text) if as_tokens else Literal(text) for text in markers)
    thought, rules = up_to(markers.closing)
    if as_tokens:
        thought, rules = seq(any_number(none_of("")), closing), {}
    root = seq(thought, Repeat(LINE_BREAK, 0, MAX_GAP), Ref(ANSWER))
    if markers.opening:
        direct = Continuations(answer).not_starting_with(Ref(ANSWER), markers.opening)
        root = alt(seq(opening, root), direct or Ref(ANSWER))
    return {ROOT: root, **rules, **answer}


def up_to(marker: str) -> tuple[Expr, dict[str, Expr]]:
    """Any text that ends at the first `marker`: a rule for each length of it that was just read."""
    rules = {}
    for length in range(len(marker)):
        # As in Knuth, Morris and Pratt's search, a mismatch keeps the longest start that fits.
        lengths = {
            letter: max(
                n for n in range(length + 2) if (marker[:length] + letter).endswith(marker[:n])
            )
            for letter in dict.fromkeys(marker[length] + marker)
        }
        moves = {letter: reached for letter, reached in lengths.items() if reached}
        rules[_STATE.format(length)] = alt(
            *(
                seq(Literal(letter), *[Ref(_STATE.format(reached))] * (reached < len(marker)))
                for letter, reached in moves.items()
            ),
            seq(none_of("".join(moves)), Ref(THOUGHT)),
        )
    return Ref(THOUGHT), rules


def thinking_states(grammar: Grammar) -> list[str]:
    """The rules of `up_to`, in order."""
    names: list[str] = []
    while (name := _STATE.format(len(names))) in grammar:
        names.append(name)
    return names


def markers_in(grammar: Grammar) -> Markers | None:
    """Read back what `with_thinking` wrote."""
    closing = "".join(_first_text(grammar[name]) for name in thinking_states(grammar))
    return Markers(_first_text(grammar[ROOT]), closing) if closing else None


def _first_text(expr: Expr) -> str:
    first = expr.options[0] if isinstance(expr, Alt) else expr
    first = first.items[0] if isinstance(first, Seq) and first.items else first
    return first.text if isinstance(first, Literal) else ""
