"""Give a small grammar back the rules that its author wrote.

Determinising moves each rule's first character into its callers, and inlines small rules. These
rewrites undo that where they can. Each keeps the language, and adds no live stack.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count

from tsgbnf.compiler.back.draft import Draft
from tsgbnf.compiler.back.shapes import Shape, Shapes, source_of
from tsgbnf.gbnf.model import (
    EMPTY,
    Alt,
    Expr,
    Literal,
    Ref,
    Repeat,
    Seq,
    alt,
    children,
    seq,
    walk,
)
from tsgbnf.graphs import reachable

_MAX_NODES = 1200  # the rewrites take quadratic time, and nobody reads a larger grammar whole
_ROUNDS = 4
_TINY = 5  # nodes
_MAX_INLINED = 24
_MIN_SHARED = 6
_MAX_RUN = 8  # items


def regroup(draft: Draft, sources: Mapping[Shape, list[str]]) -> None:
    """Rewrites the draft, and fills in `draft.whole`."""
    if sum(1 for key in draft.own() for _ in walk(draft.rules[key])) > _MAX_NODES:
        return
    regrouper = _Regrouper(draft, sources)
    for _ in range(_ROUNDS):
        before = dict(draft.rules)
        regrouper.fold()
        regrouper.take_in_openings()
        regrouper.inline()
        regrouper.outline()
        for change in (_factor_options, _factor_endings, _turn_loops, _count_loops):
            regrouper.rewrite(change)
        regrouper.share_groups()
        if draft.rules == before:
            break
    regrouper.finish()


class _Regrouper:
    def __init__(self, draft: Draft, sources: Mapping[Shape, list[str]]) -> None:
        self.draft = draft
        self.rules = draft.rules
        self.sources = sources
        self.gaps = {key for key in self.rules if draft.is_gap(Ref(key))}
        # A comment's first character is outside it, until `take_in_openings` moves it in.
        self.shapes = Shapes(self.rules, self.gaps)
        self.with_gaps = Shapes(self.rules)
        self.keys = (f"part {number}" for number in count())
        self.owner = ""  # the rule that is being rewritten

    def source(self, expr: Expr, key: str) -> str:
        shapes = self.with_gaps if key in self.gaps else self.shapes
        shape = shapes.of(expr)
        first = next((item for item in _items(expr) if not self.draft.is_gap(item)), expr)
        # A list has the shape of its first item, which is the source rule.
        is_list = first != expr and isinstance(first, Ref) and shapes.of(first) == shape
        return "" if is_list else source_of(shape, self.sources, self.draft.origins[key])

    def rewrite(self, change: Callable[[Expr], Expr]) -> None:
        """Change every node of every rule, children first."""
        for key in self.draft.own():
            self.owner = key
            self.rules[key] = _bottom_up(self.rules[key], change)

    def nodes(self) -> Iterator[Expr]:
        return (node for key in self.draft.own() for node in walk(self.rules[key]))

    def add(self, body: Expr) -> Ref:
        key = next(self.keys)
        self.rules[key] = body
        self.draft.origins[key] = self.draft.origins[self.owner] if self.owner in self.gaps else ""
        self.shapes.add(key, self.shapes.of(body))
        self.with_gaps.add(key, self.with_gaps.of(body))
        self.gaps.update([key] if self.owner in self.gaps else [])
        return Ref(key)

    def fold(self) -> None:
        """Where a choice spells out all the options of a rule, it names the rule."""
        for key in self.draft.inner():
            body = self.rules[key]
            if not isinstance(body, Alt) or EMPTY in body.options:
                continue
            parts = set(body.options)

            def folded(expr: Expr, parts: set[Expr] = parts, key: str = key) -> Expr:
                if isinstance(expr, Alt) and self.owner != key and parts.issubset(expr.options):
                    return alt(*dict.fromkeys(Ref(key) if o in parts else o for o in expr.options))
                return expr

            if sum(isinstance(n, Alt) and parts.issubset(n.options) for n in self.nodes()) > 1:
                self.rewrite(folded)

    def take_in_openings(self) -> None:
        """What stands before every use of a rule moves into it, if that makes it a source rule."""
        openings = self._openings()
        for key in list(openings):
            body, before = self.rules[key], openings[key]
            if self.source(body, key):
                continue
            for size in range(1, len(before) + 1):
                opening = before[-size:]
                if not self.draft.is_gap(opening[0]) and self.source(seq(*opening, body), key):
                    self._take_in(key, opening)
                    openings = self._openings()
                    break

    def _openings(self) -> dict[str, tuple[Expr, ...]]:
        """The items that stand before every use of each rule."""
        found: dict[str, tuple[Expr, ...]] = dict.fromkeys(self.draft.entries, ())
        for node in (*self.nodes(), *(Alt((self.rules[key],)) for key in self.draft.own())):
            for at, item in enumerate(children(node)):
                if isinstance(item, Ref) and item.name not in self.draft.fixed:
                    before = node.items[:at] if isinstance(node, Seq) else ()
                    before = _common_ending(before, found.get(item.name, before))
                    found[item.name] = () if item in walk(Seq(before)) else before
        return found

    def _take_in(self, key: str, opening: tuple[Expr, ...]) -> None:
        self.rewrite(lambda expr: _replace_run(expr, (*opening, Ref(key)), Ref(key)))
        self.rules[key] = seq(*opening, self.rules[key])
        self.shapes, self.with_gaps = Shapes(self.rules, self.gaps), Shapes(self.rules)

    def inline(self) -> None:
        """A rule that is no source rule goes where it is used, if that adds little."""
        uses = Counter(used for key in self.rules for used in self.draft.uses(key))
        # llama.cpp multiplies a count by the groups inside it, up to a cap.
        counted = (n for n in self.nodes() if isinstance(n, Repeat) and max(n.low, n.high or 0) > 1)
        uses.update(part.name for n in counted for part in walk(n) if isinstance(part, Ref))
        for key in self.draft.inner():
            body, name = self.rules[key], Ref(key)
            nodes = list(walk(body))
            is_tiny = len(nodes) <= _TINY and all(isinstance(n, Seq | Ref | Literal) for n in nodes)
            fits = is_tiny or (uses[key] == 1 and len(nodes) <= _MAX_INLINED)
            is_kept = key in self.gaps or name in nodes or self.source(body, key)
            if (fits and not is_kept) or isinstance(body, Ref):
                for used in self.draft.uses(key):
                    uses[used] += uses[key] - 1
                del self.rules[key]
                self.rewrite(partial(_replace_run, run=(name,), new=body))

    def outline(self) -> None:
        """Options, and repeated runs of items, that together are a source rule become a rule."""
        innermost_first = sorted(self.sources, key=lambda shape: shape.first.bit_count())
        made: dict[frozenset[Expr], Ref] = {}

        def outlined(expr: Expr) -> Expr:
            if not isinstance(expr, Alt) or self.owner in self.gaps:
                return expr
            shapes = {option: self.shapes.of(option) for option in expr.options}
            for wanted in innermost_first:
                parts = [o for o, s in shapes.items() if s.first and not s.first & ~wanted.first]
                body = alt(*parts)
                is_part = len(parts) < len(shapes) and children(body)
                if is_part and self.shapes.of(body) == wanted and self.source(body, self.owner):
                    if frozenset(parts) not in made:
                        made[frozenset(parts)] = self.add(body)
                    name = made[frozenset(parts)]
                    shapes = {name if o in parts else o: shapes[o] for o in shapes} | {name: wanted}
            return alt(*shapes)

        self.rewrite(outlined)
        for run, times in Counter(self._runs()).most_common():
            if times > 1 and self.shapes.of(Seq(run)) in self.sources:
                self._share(run)

    def _runs(self) -> Iterator[tuple[Expr, ...]]:
        for items in (node.items for node in self.nodes() if isinstance(node, Seq)):
            ends = [at for at, item in enumerate(items) if not self.draft.is_gap(item)]
            yield from (items[a : b + 1] for a in ends for b in ends if a + 2 <= b < a + _MAX_RUN)

    def share_groups(self) -> None:
        """A group that is written several times becomes a rule."""
        groups = Counter(node for node in self.nodes() if isinstance(node, Alt))
        for group, times in groups.items():
            if times > 1 and len(list(walk(group))) >= _MIN_SHARED:
                self._share((group,))

    def _share(self, run: tuple[Expr, ...]) -> None:
        def replaced(key: str, name: Ref) -> Expr:
            return _bottom_up(self.rules[key], lambda expr: _replace_run(expr, run, name))

        mark = Ref("")
        marked = {key: list(walk(replaced(key, mark))).count(mark) for key in self.draft.own()}
        if sum(marked.values()) > 1:
            users = [key for key, times in marked.items() if times]
            self.owner = users[0]
            same = (
                key
                for key in users
                if self.rules[key] == seq(*run) and key not in self.draft.entries
            )
            name = Ref(next(same, "") or self.add(seq(*run)).name)
            self.rules.update({key: replaced(key, name) for key in users if key != name.name})

    def finish(self) -> None:
        used = set(reachable(self.draft.entries, self.draft.uses))
        for key in self.draft.inner():
            body = self.rules[key]
            if key not in used:
                del self.rules[key]
            elif source := self.source(body, key):
                self.draft.origins[key] = source
                # One that may start with a gap is a variant of the source rule.
                if key in self.gaps or self.with_gaps.of(body).first == self.shapes.of(body).first:
                    self.draft.whole.add(key)


def _bottom_up(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expr, Seq):
        expr = seq(*[_bottom_up(item, change) for item in expr.items])
    elif isinstance(expr, Alt):
        expr = alt(*[_bottom_up(option, change) for option in expr.options])
    elif isinstance(expr, Repeat):
        expr = Repeat(_bottom_up(expr.body, change), expr.low, expr.high)
    return change(expr)


def _items(expr: Expr) -> tuple[Expr, ...]:
    return expr.items if isinstance(expr, Seq) else (expr,)


def _common_ending(one: tuple[Expr, ...], other: tuple[Expr, ...]) -> tuple[Expr, ...]:
    size = 0
    while size < min(len(one), len(other)) and one[~size] == other[~size]:
        size += 1
    return one[len(one) - size :]


def _replace_run(expr: Expr, run: tuple[Expr, ...], new: Expr) -> Expr:
    items, kept, at = _items(expr), [], 0
    while at < len(items):
        found = items[at : at + len(run)] == run
        kept.append(new if found else items[at])
        at += len(run) if found else 1
    return seq(*kept)


def _factor_endings(expr: Expr) -> Expr:
    """`a x | b x` is `(a | b) x`, if all the options end alike."""
    if not isinstance(expr, Alt) or not expr.options:
        return expr
    ending = _items(expr.options[0])
    for option in expr.options:
        ending = _common_ending(ending, _items(option))
    if not ending:
        return expr
    heads = [seq(*_items(option)[: -len(ending)]) for option in expr.options]
    if set(heads) == {EMPTY}:
        return seq(*ending)
    others = alt(*(head for head in heads if head != EMPTY))
    return seq(Repeat(others, 0, 1) if EMPTY in heads else others, *ending)


def _factor_options(expr: Expr) -> Expr:
    """`a | b | x (a | b)` is `x? (a | b)`."""
    choices = expr.options if isinstance(expr, Alt) else ()
    for option in choices:
        *head, last = _items(option) or (EMPTY,)
        inner = last.options if isinstance(last, Alt) else (last,)
        if head and set(inner).issubset(choices):
            joined = seq(Repeat(seq(*head), 0, 1), last)
            return alt(*(joined if o == option else o for o in choices if o not in inner))
    return expr


def _turn_loops(expr: Expr) -> Expr:
    """`(a b)* a` is `a (b a)*`, where the loop's end shows at once."""
    items = list(_items(expr))
    for at in range(len(items) - 1):
        match items[at]:
            case Repeat(Seq((first, *others)), 0, None) if first == items[at + 1]:
                items[at : at + 2] = first, Repeat(seq(*others, first), 0, None)
    return seq(*items)


def _count_loops(expr: Expr) -> Expr:
    """`x x*` is `x+`."""
    for item in _items(expr):
        match item:
            case Repeat(Ref() as body, 0, None):
                expr = _replace_run(expr, (body, item), Repeat(body, 1, None))
    return expr
