"""Drop a source rule that a profile has folded into rules of its own, by cutting it out of those.

Nothing here runs unless such a name is dropped, so the bundled languages pay nothing for it.
"""

from collections.abc import Iterable, Mapping, Sequence

from tsgbnf.compiler.ir.source import Rule, Rules, seq
from tsgbnf.compiler.ir.tree import NOTHING, Leaf, Seq, map_children, options, walk
from tsgbnf.compiler.profiles.notation import parse_notation, placed
from tsgbnf.compiler.profiles.profile import Part
from tsgbnf.errors import ProfileError


def cut_out(rules: Rules, dropped: Iterable[tuple[str, str, Part]]) -> Rules:
    """Each of `dropped` is a name, the place that drops it, and a part that spells it out.

    Gives the changed rules. A rule's parts are cut all at once, so that no cut hides another.
    """
    edits: dict[str, dict[Rule, Rule]] = {}
    for name, place, part in dropped:
        body = rules.get(part.rule, NOTHING)
        if body == NOTHING and part.rule in rules:  # a profile that extends this one dropped it
            continue
        with placed(part.place):
            old, new = (parse_notation(text, rules, body) for text in (part.old, part.new))
        for each in options(old) if new == NOTHING else [old]:
            if not any(_find(node, each) is not None for node in walk(body, into_tokens=False)):
                raise ProfileError(
                    f"`{name}` cannot be dropped, since `{part.rule}` has been rewritten",
                    place=place,
                    remedy=f"start from `@original` there, or say under [spelt_out] as "
                    f"`{name}.{part.rule}` which part of it is `{name}` now",
                )
            known = edits.setdefault(part.rule, {}).get(each, new)
            if NOTHING not in (known, new) and known != new:
                cause = f"`{name}` and another dropped name replace the same part of `{part.rule}`"
                raise ProfileError(cause, place=place, remedy="drop one, and edit that rule")
            edits[part.rule][each] = NOTHING if NOTHING in (known, new) else new
    return {name: _edited(rules[name], table) for name, table in edits.items()}


def _items(rule: object) -> Sequence[object]:
    return rule.items if isinstance(rule, Seq) else (rule,)


def _find(rule: object, part: Rule) -> int | None:
    """Where a sequence holds a run of items."""
    items, run = _items(rule), _items(part)
    return next((at for at in range(len(items)) if items[at : at + len(run)] == run), None)


def _edited(rule: Rule, edits: Mapping[Rule, Rule]) -> Rule:
    """Cuts come first and then the longer runs, since a replacement can hide either."""
    for old in sorted(edits, key=lambda old: (edits[old] != NOTHING, -len(_items(old)))):
        if (at := _find(rule, old)) is not None:
            items = rule.items if isinstance(rule, Seq) else (rule,)
            before, after = seq(*items[:at]), seq(*items[at + len(_items(old)) :])
            new = _edited(edits[old], {key: edits[key] for key in edits if key != old})
            return seq(_edited(before, edits), new, _edited(after, edits))
    if isinstance(rule, Leaf):
        return rule
    return map_children(rule, lambda child: _edited(child, edits))
