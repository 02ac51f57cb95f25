"""The shortest text of an expression, and the least that can stand around a hole."""

from collections.abc import Mapping

from tsgbnf.gbnf.model import Alt, CharClass, Expr, Grammar, Literal, Ref, Repeat, Seq
from tsgbnf.graphs import cheapest

_MAX_LENGTH = 100_000  # nested counts multiply
_Parts = list[str | int]  # texts, and the numbers of choices


class ShortestTexts:
    """`given` has the texts of some rules. A token reference has none."""

    def __init__(self, grammar: Grammar, given: Mapping[str, str] | None = None) -> None:
        self._given = dict(given or {})
        self._numbers = {name: number for number, name in enumerate(grammar)}
        self._choices = list(grammar.values())
        ways = [
            (number, parts)
            for number, choice in enumerate(self._choices)  # grows as it goes
            for option in (choice.options if isinstance(choice, Alt) else (choice,))
            if (parts := self._parts(option)) is not None
        ]
        derivations = [
            (
                number,
                float(sum(len(part) for part in parts if isinstance(part, str))),
                [part for part in parts if isinstance(part, int)],
            )
            for number, parts in ways
        ]
        self._texts: dict[int, str] = {}
        for number, (length, way) in cheapest(len(self._choices), derivations).items():
            if length <= _MAX_LENGTH:
                texts = (p if isinstance(p, str) else self._texts[p] for p in ways[way][1])
                self._texts[number] = "".join(texts)

    def of(self, expr: Expr) -> str | None:
        match expr:
            case Literal(text):
                return text
            case CharClass(chars) if chars:
                visible = (chr(code) for code in range(ord("~"), 0x1F, -1) if code in chars)
                return "a" if ord("a") in chars else next(visible, chr(chars.ranges[0][0]))
            case Ref(name):
                return self._given.get(name, self._texts.get(self._numbers.get(name, -1)))
            case Alt(options):
                return min(
                    (t for t in map(self.of, options) if t is not None), key=len, default=None
                )
            case Seq(items):
                texts = [self.of(item) for item in items]
                return None if None in texts else "".join(filter(None, texts))
            case Repeat(body, low):
                once = self.of(body) if low else ""
                return once and (once * low if len(once) * low <= _MAX_LENGTH else None)
        return None

    def _parts(self, expr: Expr) -> _Parts | None:
        parts: _Parts = []
        for item in expr.items if isinstance(expr, Seq) else (expr,):
            times = 1
            if isinstance(item, Repeat):
                times, item = item.low, item.body
            if not times:
                continue
            if isinstance(item, Ref) and item.name in self._given:
                parts += [self._given[item.name]] * times
            elif isinstance(item, Ref) and item.name in self._numbers:
                parts += [self._numbers[item.name]] * times
            elif isinstance(item, Alt | Seq | Repeat):
                parts += [len(self._choices)] * times
                self._choices.append(item)
            elif isinstance(item, Ref) or (text := self.of(item)) is None:
                return None
            else:
                parts.append(text * times)
        return parts


def surroundings(
    outer: Grammar, start: str, hole: str, given: Mapping[str, str]
) -> tuple[str, str] | None:
    """Short texts to stand before and after the first use of a hole, if there are any."""
    shortest = ShortestTexts(outer, {hole: "", **given})
    pending: list[tuple[Expr, str, str]] = [(Ref(start), "", "")]
    seen = set()
    for expr, before, after in pending:
        if isinstance(expr, Ref):
            if expr.name == hole:
                return before, after
            if expr.name in outer and expr.name not in seen:
                seen.add(expr.name)
                pending.append((outer[expr.name], before, after))
        elif isinstance(expr, Alt):
            pending += ((option, before, after) for option in expr.options)
        elif isinstance(expr, Repeat):
            if (others := shortest.of(Repeat(expr.body, max(expr.low - 1, 0), None))) is not None:
                pending.append((expr.body, before, others + after))
        elif isinstance(expr, Seq):
            for index, item in enumerate(expr.items):
                head = shortest.of(Seq(expr.items[:index]))
                tail = shortest.of(Seq(expr.items[index + 1 :]))
                if head is not None and tail is not None:
                    pending.append((item, before + head, tail + after))
    return None
