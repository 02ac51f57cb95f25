"""A user's edit holds or is refused, and the report lists only those that reach the output."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from tsgbnf.compiler.ir.source import Replace, Rule, Rules, SourceGrammar
from tsgbnf.compiler.ir.tree import NOTHING, Symbol, literal_text, walk
from tsgbnf.compiler.profiles.notation import names_in, replaced_in
from tsgbnf.compiler.profiles.printing import notation
from tsgbnf.compiler.profiles.profile import SCANNER, Layer, Profile, bundled_profile
from tsgbnf.compiler.profiles.usage import in_use, nearest_users, roots
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import ProfileError

PARTLY_EDITED = Kind(
    "partly-edited", "wider", "the edit of `{name}` does not reach where that is spelt out"
)
KEYWORD_LEFT = Kind(
    "keyword-left", "wider", "`{name}` is dropped, but its `{keyword}` still stands in"
)
_MOST_NAMED = 4


@dataclass
class Edits:
    """`grammar` has all of the profile's rules, and none of the user's drops and limits."""

    source: SourceGrammar
    grammar: SourceGrammar
    profile: Profile
    entry: str

    @cached_property
    def used(self) -> set[Rule]:
        """From any entry point, since one profile serves them all."""
        entries = (Symbol(name) for text in self.profile.entry.values() for name in names_in(text))
        lists = (*self.grammar.contextual, *sum(self.grammar.reserved.values(), ()))
        named = (node for node in lists if isinstance(node, Symbol))
        starts = [*roots(self.grammar), Symbol(self.source.start), *entries, *named]
        return in_use(self.grammar.rules, starts)

    @cached_property
    def _used_here(self) -> set[Rule]:
        starts = roots(self.grammar)
        if self.entry in self.profile.entry:
            starts[:1] = map(Symbol, names_in(self.profile.entry[self.entry]))
        return in_use(self.grammar.rules, starts)

    def is_idle(self, name: str) -> bool:
        """Whether it is a rule that only another entry point needs, or none."""
        spelt = (name, *(part.rule for part in self.profile.spelt_out.get(name, ())))
        return name.isidentifier() and self._used_here.isdisjoint(map(Symbol, spelt))

    def check_rules(self, layer: Layer, inherited: Container[str], report: Report) -> None:
        for name in layer.rules:
            if self._is_leftover(name, layer):
                continue
            place = layer.place(f"rules.{name}")
            if name in inherited and not is_removal(layer, name):
                self.check_edit(Symbol(name), place, report)
            for old in replaced_in(layer.rules[name]):
                self.check_edit(old, place, report)

    def check_edit(self, target: Rule, place: str, report: Report) -> None:
        """For any edit but a drop."""
        if target not in self.used and target not in self._used_before_replacing:
            raise self.unused(target, place)
        if isinstance(target, Symbol) and (parts := self.profile.spelt_out.get(target.name)):
            report.add(PARTLY_EDITED, *(part.rule for part in parts), name=target.name)

    def check_drop(self, target: Rule, layer: Layer, place: str) -> None:
        name = target.name if isinstance(target, Symbol) else ""
        is_absent_scanner = layer.prefix == SCANNER and name in self.source.externals
        if not (target in self.used or name in self.profile.spelt_out or is_absent_scanner):
            raise self.unused(target, place)

    def unused(self, target: Rule, place: str) -> ProfileError:
        remedy = "`tsgbnf convert --dump rules` shows the rules in use"
        if isinstance(target, Symbol) and (parts := self.profile.spelt_out.get(target.name)):
            remedy = f"list it under `drop`, or edit {_listed([p.rule for p in parts])}; {remedy}"
        elif isinstance(target, Symbol):
            users = nearest_users(target.name, self.source.rules, self.used)
            remedy = f"edit {_listed(users)}, or what that calls; {remedy}" if users else remedy
        cause = f"the output does not use `{notation(target)}`, so this would change nothing"
        return ProfileError(cause, place=place, remedy=remedy)

    def report_keywords_left(self, dropped: list[str], rules: Rules, report: Report) -> None:
        """A word that the source has only in a dropped rule shows a copy of that rule."""
        left = in_use(rules, roots(self.grammar))
        start = roots(self.source)
        others = in_use({**self.source.rules, **dict.fromkeys(dropped, NOTHING)}, start)
        for name in dropped:
            if name in self.profile.spelt_out or name not in self.source.rules:
                continue
            own = set(walk(self.source.rules[name], into_tokens=False)) & (left - others)
            for token in (node for node in own if literal_text(node).isidentifier()):
                users = (n for n in rules if Symbol(n) in left and token in walk(rules[n]))
                report.add(KEYWORD_LEFT, *users, name=name, keyword=literal_text(token))

    def _is_leftover(self, name: str, layer: Layer) -> bool:
        """A whole language's profile also serves --loose and --start, as a bundled one does."""
        if self.profile.extends:
            return False
        return layer.prefix == SCANNER or name in self.source.externals or name in self._bundled

    @cached_property
    def _bundled(self) -> set[str]:
        bundled = bundled_profile(self.source.name)
        return {name for layer in bundled.layers for name in layer.rules} if bundled else set()

    @cached_property
    def _used_before_replacing(self) -> set[Rule]:
        """What the user's own `@replace` takes away everywhere was in use until then."""
        own = {name for each in self.profile.layers if not each.is_bundled for name in each.rules}
        rules = {n: _unreplaced(r) if n in own else r for n, r in self.grammar.rules.items()}
        return in_use(rules, self.used)


def is_removal(layer: Layer, name: str) -> bool:
    return layer.rules[name].strip() == "@nothing"


def _unreplaced(rule: Rule) -> Rule:
    if isinstance(rule, Replace):
        return _unreplaced(rule.body)
    changed: Rule = rule.mapped(_unreplaced)
    return changed


def _listed(names: list[str]) -> str:
    return " or ".join(f"`{name}`" for name in list(dict.fromkeys(names))[:_MOST_NAMED])
