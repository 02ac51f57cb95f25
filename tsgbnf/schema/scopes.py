"""Which names a query may use at each place. A grammar cannot remember a name, but it can
remember that one was defined, and this is that small automaton. Each `)` restores its state.
"""

from enum import IntEnum, auto

from tsgbnf.schema.marks import Event, Hole


class Scope(IntEnum):
    START = auto()
    SELECTING = auto()
    ALIASED = auto()  # the select list has named a result
    LATE = auto()  # and this clause sees that name
    # A select list may use any name, on the promise of a derived table in its FROM.
    PROMISING = auto()
    OWING = auto()
    ANY = auto()


FINAL = frozenset(Scope) - {Scope.PROMISING, Scope.OWING}
_FREE = (Scope.PROMISING, Scope.ANY)


def after(scope: Scope, event: Event, *, is_strict: bool) -> tuple[Scope, ...]:
    """Only a core has two ways on. If `is_strict`, it makes no promise."""
    if scope is Scope.ANY or event is Event.DEFINITION:
        return (Scope.ANY,)
    if event is Event.DERIVED:
        # A select that made no promise leaves it to the one that did, or both would live on.
        return (Scope.ANY,) if is_strict or scope not in FINAL or scope is Scope.START else ()
    if scope not in FINAL:
        is_over = event in (Event.CORE, Event.STATEMENT)
        return () if is_over else (Scope.OWING if event is Event.FROM else scope,)
    if event is Event.STATEMENT:
        return (Scope.START,)
    if event is Event.CORE:
        kept = Scope.ALIASED if scope in (Scope.ALIASED, Scope.LATE) else Scope.SELECTING
        return (kept,) if is_strict else (Scope.PROMISING, kept)
    if (scope, event) == (Scope.SELECTING, Event.ALIAS):
        return (Scope.ALIASED,)
    return (Scope.LATE if (scope, event) == (Scope.ALIASED, Event.CLAUSE) else scope,)


def inside_brackets(scope: Scope) -> Scope:
    """Which is also all that a rule with no event needs to know."""
    if scope in _FREE:
        return Scope.ANY
    return Scope.LATE if scope is Scope.LATE else Scope.START


def filling(hole: Hole, scope: Scope) -> str:
    """The rule of `names.py` that stands in a hole."""
    name = hole.name.lower().replace("_", "-")
    if scope in _FREE and hole not in (Hole.FUNCTION, Hole.QUOTED_TEXT):
        return f"any-{name}"
    return "late-reference" if (scope, hole) == (Scope.LATE, Hole.REFERENCE) else name
