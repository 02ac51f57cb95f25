"""Whether a language minds having all of its lines indented, as a block in a list is."""

from collections import deque
from collections.abc import Iterator

from tsgbnf.errors import LimitError
from tsgbnf.gbnf.model import ROOT, Alt, Expr, Grammar, Literal, Ref, Repeat, Seq
from tsgbnf.replies.continuations import DONE, Continuations, Stack, Stacks, first_characters
from tsgbnf.replies.rules import one_less

_WIDTHS = 8
_MAX_COMPARISONS = 200  # for each place in the grammar
_VISIBLE = [chr(code) for code in range(0x21, 0x7F)]


def may_be_indented(grammar: Grammar) -> bool:
    """Search each place where a line can start for a text that it refuses once it is indented."""
    search = _Search(grammar)
    try:
        return search.run()
    except LimitError:
        return False


class _Search:
    def __init__(self, grammar: Grammar) -> None:
        self._parser = Continuations(grammar)
        self._grammar = grammar
        self._compared: set[tuple[Stacks, Stacks]] = set()

    def run(self) -> bool:
        parser = self._parser
        pending: list[tuple[str, Stack]] = [("", parser.push(Ref(ROOT)))]
        after_calls: dict[str, list[tuple[str, Stack]]] = {}
        for name, body in self._grammar.items():
            for leaf, rest in self._places(body, DONE):
                if isinstance(leaf, Ref):
                    after_calls.setdefault(leaf.name, []).append((name, rest))
                elif isinstance(leaf, Literal) and "\n" in leaf.text:
                    lines = leaf.text.split("\n")
                    tails = ("\n".join(lines[n:]) for n in range(1, len(lines)))
                    pending += ((name, parser.push(Literal(t), rest) if t else rest) for t in tails)
                elif ord("\n") in first_characters(leaf):
                    pending.append((name, rest))
        for name, rest in pending:
            stacks: Stacks = (rest,)
            if not parser.step(stacks, " ") and DONE in parser.leaves(stacks):
                pending += after_calls.pop(name, ())  # the line goes on in the rule's callers
                if parser.leaves(stacks) == (DONE,):
                    continue
            indented = stacks
            for _ in range(_WIDTHS):
                indented = parser.step(indented, " ")
                if self._loses_a_text(stacks, indented):
                    return False
        return True

    def _places(self, expr: Expr, rest: Stack) -> Iterator[tuple[Expr, Stack]]:
        """Each leaf, with what follows it in its rule."""
        if isinstance(expr, Seq):
            for item in reversed(expr.items):
                yield from self._places(item, rest)
                rest = self._parser.push(item, rest)
        elif isinstance(expr, Alt):
            for option in expr.options:
                yield from self._places(option, rest)
        elif isinstance(expr, Repeat):
            yield from self._places(expr.body, self._parser.push(one_less(expr), rest))
        else:
            yield expr, rest

    def _loses_a_text(self, plain: Stacks, indented: Stacks) -> bool:
        parser = self._parser
        pending = deque([(plain, indented, _VISIBLE)])
        for _ in range(_MAX_COMPARISONS):
            if not pending:
                break
            plain, indented, characters = pending.popleft()
            if (plain, indented) in self._compared:
                continue
            self._compared.add((plain, indented))
            kept = set(parser.leaves(indented))
            lost = tuple(stack for stack in parser.leaves(plain) if stack not in kept)
            if DONE in lost and indented:
                return True
            starts = {first_characters(stack.top) for stack in lost}
            for character in characters:
                if any(ord(character) in chars for chars in starts):
                    if not (following := parser.step(indented, character)):
                        return True
                    pending.append((parser.step(lost, character), following, [*_VISIBLE, "\n"]))
        return False
