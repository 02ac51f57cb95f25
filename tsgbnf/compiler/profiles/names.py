"""Refuse a misspelt name anywhere in a user's profile, even in a part that this run leaves out."""

from collections.abc import Iterable, Iterator

from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.compiler.profiles.notation import names_in, placed
from tsgbnf.compiler.profiles.profile import Layer, Profile
from tsgbnf.errors import ProfileError, did_you_mean
from tsgbnf.graphs import reachable


def require(name: str, known: Iterable[str], place: str) -> None:
    if name not in known:
        remedy = did_you_mean(name, known, "define it, or check the grammar's version")
        raise ProfileError(
            f"the grammar has no rule `{name}`", place=place, remedy=remedy, kind="undefined-symbol"
        )


def check_names(grammar: SourceGrammar, profile: Profile) -> None:
    inherited = {*grammar.rules, *grammar.externals}
    inherited.update(*(layer.rules for layer in profile.layers if layer.is_bundled))
    own = [layer for layer in profile.layers if not layer.is_bundled]
    known = inherited.union(*(layer.rules for layer in own))

    def checked(text: str, place: str) -> list[str]:
        with placed(place):
            names = names_in(text)
        for name in names:
            require(name, known, place)
        return names

    uses: dict[str, list[str]] = {}
    roots = list(inherited)
    for layer in own:
        for name, text in layer.rules.items():
            uses.setdefault(name, []).extend(checked(text, layer.place(f"rules.{name}")))
        roots += [name for key, text in _lists(layer) for name in checked(text, layer.place(key))]
        if layer.word is not None:
            require(layer.word, known, layer.place("word"))
            roots.append(layer.word)
    for entry, text in profile.entry.items():
        roots += checked(text, profile.place(f"entry.{entry}"))
    for entry, names in profile.entry_drop.items():
        place = profile.place(f"entry_drop.{entry}")
        if entry not in profile.entry and entry not in known:
            remedy = did_you_mean(entry, profile.entry, "add it under [entry]")
            raise ProfileError(f"there is no entry `{entry}`", place=place, remedy=remedy)
        for name in names:
            require(name, known, place)
    for name, parts in profile.spelt_out.items():
        for part in parts:
            for each in (name, part.rule):
                require(each, known, part.place)
            checked(part.old, part.place)
            roots += checked(part.new, part.place)
    used = set(reachable(roots, lambda name: uses.get(name, ())))
    for layer in own:
        _check_new_rules_are_used(layer, used, inherited)


def _lists(layer: Layer) -> Iterator[tuple[str, str]]:
    yield from (("drop", text) for text in layer.drop)
    for key in ("extras", "reserved", "contextual"):
        if isinstance(text := getattr(layer, key), str):
            yield key, text


def _check_new_rules_are_used(layer: Layer, used: set[str], inherited: set[str]) -> None:
    """A misspelt name would otherwise define a rule that changes nothing."""
    for name in layer.rules:
        if name not in used:
            raise ProfileError(
                f"the grammar has no rule `{name}`, and the profile does not use it",
                place=layer.place(f"rules.{name}"),
                remedy=did_you_mean(name, inherited, "remove it"),
                kind="undefined-symbol",
            )
