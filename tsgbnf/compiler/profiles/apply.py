"""Apply a profile and the chosen entry point to a grammar."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from tsgbnf.compiler.ir.rule_graph import productive_rules, reachable_rules
from tsgbnf.compiler.ir.source import Indented, Margin, Reserved, Rule, Rules, SourceGrammar, choice
from tsgbnf.compiler.ir.tree import NOTHING, Symbol, options, references, substitute, walk
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.limits import apply_limits, as_tokens
from tsgbnf.compiler.profiles.locate import profile_for
from tsgbnf.compiler.profiles.names import check_names, require
from tsgbnf.compiler.profiles.notation import parse_notation, placed
from tsgbnf.compiler.profiles.profile import LARK, SCANNER, Layer, Profile
from tsgbnf.compiler.profiles.restrictions import Edits, is_removal
from tsgbnf.compiler.profiles.spelt_out import cut_out
from tsgbnf.compiler.report import Kind, Report
from tsgbnf.errors import GrammarError, ProfileError, did_you_mean

BY_NAME = Kind(
    "profile-by-name", "notice", "the bundled profile `{name}` applies, by the grammar's name"
)
EXPERIMENTAL = Kind(
    "experimental", "notice", "`{name}` is experimental: it misses a target for accuracy or speed"
)
KNOWN_LIMIT = Kind("known-limit", "changed", "{text}")
STAND_IN = Kind(
    "stand-in", "changed", "the profile stands in for the external scanner with its own"
)
REWRITTEN = Kind("rewritten", "changed", "the profile rewrites, even with --loose")
TIGHTENED = Kind("tightened", "changed", "the profile tightens the language with its own")
OWN_EXTRAS = Kind("own-extras", "changed", "the profile sets what may stand between tokens")
DROPPED = Kind("dropped", "narrower", "the profile drops")
RESERVED = Kind("reserved", "narrower", "the profile reserves {count} words")
LIMITED = Kind("limited", "narrower", "the profile limits to a list")
DROPPED_EXTERNALS = Kind("dropped-externals", "narrower", "undefined external tokens are dropped")
LOST_RULES = Kind("lost-rules", "narrower", "rules that need a dropped token are lost")
LEFT_OUT = Kind("left-out", "wider", "--loose leaves out the profile's own edits of")


class _UnfitRulesError(GrammarError, ProfileError):
    """The grammar cannot be compiled as a user's profile left it. Either may be at fault."""


class _Drop(NamedTuple):
    target: Rule
    layer: Layer
    place: str


def apply_profile(
    grammar: SourceGrammar, profile: Profile | None, settings: Options, report: Report
) -> tuple[SourceGrammar, Profile | None]:
    """Also gives the profile: with none, that is the bundled one of the grammar's name, if any."""
    by_name = profile is None
    if by_name and (profile := profile_for(grammar.name)):
        report.add(BY_NAME, name=profile.name)
    if profile:
        _check_fit(grammar, profile)
    if profile and profile.experimental:
        report.add(EXPERIMENTAL, name=profile.name)
    try:
        return _apply(grammar, profile, settings, report), profile
    except ProfileError as error:
        if by_name and profile and profile.source:
            error.remedy = (
                f"this bundled profile is for {profile.source.npm}; for another version, "
                "give an edited copy of it as --profile, or give `--profile none`"
            )
        raise


@contextmanager
def faults_shared_with(profile: Profile | None) -> Iterator[None]:
    """For the stages after a profile, which cannot tell its rules from the source's."""
    try:
        yield
    except GrammarError as error:
        if profile is None or all(layer.is_bundled for layer in profile.layers):
            raise
        cause, place, remedy = error.cause, error.place, error.remedy
        raise _UnfitRulesError(cause, place=place, remedy=remedy, kind=error.kind) from None


def _check_fit(grammar: SourceGrammar, profile: Profile) -> None:
    if profile.unsupported:
        cause, _, remedy = profile.unsupported.partition("\n")
        raise GrammarError(cause, place=grammar.place(""), remedy=remedy.strip())
    if profile.grammar not in ("", grammar.name):
        raise ProfileError(
            f"it is for the grammar `{profile.grammar}`, and this one is `{grammar.name}`",
            place=profile.place("grammar"),
            remedy="give the profile that belongs to this grammar, or correct the name",
        )


def _apply(
    grammar: SourceGrammar, profile: Profile | None, settings: Options, report: Report
) -> SourceGrammar:
    """Leaves every reachable symbol defined."""
    if profile:
        grammar = _apply_layers(grammar, profile, settings, report)
        for note in () if settings.loose else profile.notes:
            report.add(KNOWN_LIMIT, text=note)
    start = _start(profile, settings)
    grammar = _choose_start(grammar, profile, start)
    if profile and start and start in profile.entry_drop:
        grammar = _drop_for_entry(grammar, profile, start, report)
    return _settle_externals(grammar, settings.drop_externals, report)


def _start(profile: Profile | None, settings: Options) -> str | None:
    fragment = "snippet" if settings.markdown and profile and "snippet" in profile.entry else None
    return settings.start or fragment


def _apply_layers(
    source: SourceGrammar, profile: Profile, settings: Options, report: Report
) -> SourceGrammar:
    """The bundled layers come first. Only the user's are checked, as only those can be wrong."""
    layers = [layer for layer in profile.layers if _applies(layer, settings)]
    own = [layer for layer in layers if not layer.is_bundled]
    if own:
        check_names(source, profile)
    grammar = source
    for layer in layers[: len(layers) - len(own)]:
        grammar = _apply_layer(grammar, layer, report)
        grammar = replace(grammar, rules=_drop(grammar.rules, _drops(grammar, layer)))
        _report_layer(source, layer, profile, report)
    if not own:
        return apply_limits(grammar, profile)
    return _apply_own(source, grammar, own, profile, settings, report)


def _apply_own(
    source: SourceGrammar,
    grammar: SourceGrammar,
    layers: list[Layer],
    profile: Profile,
    settings: Options,
    report: Report,
) -> SourceGrammar:
    inherited = {*grammar.rules, *grammar.externals}
    whole = dict(grammar.rules)  # with the user's rules, and with nothing dropped
    drops: list[_Drop] = []
    for layer in layers:
        grammar = _apply_layer(grammar, layer, report)
        whole |= {name: grammar.rules[name] for name in layer.rules if not is_removal(layer, name)}
        own = _drops(grammar, layer) + _removals(layer, inherited, profile)
        grammar = replace(grammar, rules=_drop(grammar.rules, own))
        drops += own
    entry = _start(profile, settings) or grammar.start
    start = entry if entry in whole and entry not in profile.entry else grammar.start
    edits = Edits(source, replace(grammar, rules=whole, start=start), profile, entry)
    for layer in layers:
        edits.check_rules(layer, inherited, report)
    for drop in drops:
        edits.check_drop(*drop)
    for name in profile.limit:
        require(name, {*grammar.rules, *grammar.externals}, profile.place(f"limit.{name}"))
        edits.check_edit(Symbol(name), profile.place(f"limit.{name}"), report)
    grammar = replace(grammar, rules=_cut_parts(grammar.rules, whole, drops, profile, settings))
    names = [drop.target.name for drop in drops if isinstance(drop.target, Symbol)]
    if names and profile.extends:
        edits.report_keywords_left(names, grammar.rules, report)
    for layer in layers:
        _report_layer(source, layer, profile, report, edits.is_idle)
    if limited := [name for name in profile.limit if not edits.is_idle(name)]:
        report.add(LIMITED, *limited)
    skipped = [layer for layer in profile.layers if not layer.is_bundled and not layer.prefix]
    if settings.loose and profile.extends and any(each.drop or each.rules for each in skipped):
        report.add(LEFT_OUT, *(name for each in skipped for name in (*each.drop, *each.rules)))
    _check_extras(grammar)
    return apply_limits(grammar, profile)


def _check_extras(grammar: SourceGrammar) -> None:
    def refuse(cause: str) -> ProfileError:
        remedy = "give whitespace and comments, each starting with a token"
        return ProfileError(cause, place=grammar.place("extras"), remedy=remedy)

    names = reachable_rules(grammar.rules, references(choice(*grammar.extras)))
    rules = {name: grammar.rules.get(name, NOTHING) for name in names}
    nodes = (node for tree in (*grammar.extras, *rules.values()) for node in walk(tree))
    if any(isinstance(node, Indented | Margin) for node in nodes):
        raise refuse("an extra cannot hold `@indented` or `@margin`")


def _cut_parts(
    rules: Rules, whole: Rules, drops: list[_Drop], profile: Profile, settings: Options
) -> Rules:
    parts = [
        (target.name, place, part)
        for target, _, place in drops
        if isinstance(target, Symbol)
        for part in profile.spelt_out.get(target.name, ())
    ]
    if parts and settings.loose:
        name, place, _ = parts[0]
        cause = f"`{name}` cannot be dropped under --loose, whose rules spell it out differently"
        raise ProfileError(cause, place=place, remedy="leave out --loose")
    return _drop({**rules, **cut_out(whole, parts)}, drops) if parts else rules


def _report_layer(
    source: SourceGrammar,
    layer: Layer,
    profile: Profile,
    report: Report,
    is_idle: Callable[[str], bool] = lambda name: False,
) -> None:
    earlier = profile.layers[: profile.layers.index(layer)]
    known = set(source.rules).union(*(each.rules for each in earlier))
    for name in layer.rules:
        if (name in known or name in source.externals) and not is_idle(name):
            always = STAND_IN if name in source.externals else REWRITTEN
            report.add(always if layer.prefix == SCANNER else TIGHTENED, name)
    if dropped := [text for text in layer.drop if not is_idle(text)]:
        report.add(DROPPED, *dropped)


def _applies(layer: Layer, settings: Options) -> bool:
    if settings.loose:
        return layer.prefix == SCANNER
    return layer.prefix != LARK or settings.format == "lark"


def undefined_externals(grammar: SourceGrammar) -> list[str]:
    """The external tokens that a rule or an extra needs and nothing defines."""
    roots = [grammar.start, *(name for extra in grammar.extras for name in references(extra))]
    return sorted(n for n in reachable_rules(grammar.rules, roots) if n not in grammar.rules)


def _parse(
    text: str,
    grammar: SourceGrammar,
    place: str,
    known: Iterable[str],
    helpers: dict[str, Rule],
    original: Rule | None = None,
) -> Rule:
    """Any new rules that it calls are added to `helpers`."""
    with placed(place):
        rule = parse_notation(text, grammar.rules, original, helpers)
    for name in references(rule):
        if name not in helpers:
            require(name, known, place)
    for node in walk(rule):
        if isinstance(node, Reserved) and node.context not in (None, *grammar.reserved):
            remedy = did_you_mean(str(node.context), grammar.reserved, "use `@unreserved`")
            cause = f"the grammar has no reserved set `{node.context}`"
            raise ProfileError(cause, place=place, remedy=remedy)
    return rule


def _apply_layer(grammar: SourceGrammar, layer: Layer, report: Report) -> SourceGrammar:
    """All but its drops."""
    known = {*grammar.rules, *grammar.externals, *layer.rules}
    rules, places = dict(grammar.rules), dict(grammar.places)
    for name, text in layer.rules.items():
        places[name] = layer.place(f"rules.{name}")
        rules[name] = _parse(text, grammar, places[name], known, rules, grammar.rules.get(name))

    def parse(text: str, key: str, original: Rule | None = None) -> tuple[Rule, ...]:
        return options(_parse(text, grammar, layer.place(key), known, rules, original))

    def words(listed: list[str] | str, key: str) -> tuple[Rule, ...]:
        return parse(listed, key) if isinstance(listed, str) else as_tokens(listed)

    extras = grammar.extras
    if layer.extras is not None:
        extras = parse(layer.extras, "extras", choice(*extras))
        report.add(OWN_EXTRAS)
    lists = {"extras": layer.extras, "reserved": layer.reserved, "contextual": layer.contextual}
    places |= {key: layer.place(key) for key, text in lists.items() if text and key not in rules}
    if layer.word is not None:
        require(layer.word, known, layer.place("word"))
    reserved = dict(grammar.reserved)
    if added := words(layer.reserved, "reserved"):
        reserved = {name: (*words, *added) for name, words in reserved.items()} or {"": added}
        report.add(RESERVED, count=len(added))
    return replace(
        grammar,
        rules=rules,
        places=places,
        extras=extras,
        word=layer.word or grammar.word,
        reserved=reserved,
        contextual=grammar.contextual + words(layer.contextual, "contextual"),
        breaks_only_in_brackets=(
            layer.line_breaks == "in-brackets"
            if layer.line_breaks
            else grammar.breaks_only_in_brackets
        ),
    )


def _drops(grammar: SourceGrammar, layer: Layer) -> list[_Drop]:
    known, place = {*grammar.rules, *grammar.externals}, layer.place("drop")
    listed = options(choice(*(_parse(text, grammar, place, known, {}) for text in layer.drop)))
    tokens = {rule for rule in listed if not isinstance(rule, Symbol)}
    nodes = (node for body in grammar.rules.values() for node in walk(body, into_tokens=False))
    if tokens and not tokens.issubset(nodes):
        cause = "it lists a token that the grammar does not have"
        raise ProfileError(cause, place=place, remedy="spell it as the grammar does")
    return [_Drop(rule, layer, place) for rule in listed]


def _removals(layer: Layer, inherited: set[str], profile: Profile) -> list[_Drop]:
    """A rule that the user sets to `@nothing` is dropped too. A scanner's stand-in is no drop."""
    if layer.prefix == SCANNER and not profile.extends:
        return []
    names = [name for name in layer.rules if name in inherited and is_removal(layer, name)]
    return [_Drop(Symbol(name), layer, layer.place(f"rules.{name}")) for name in names]


def _drop(rules: Rules, drops: list[_Drop]) -> dict[str, Rule]:
    targets = [drop.target for drop in drops]
    if tokens := {rule: NOTHING for rule in targets if not isinstance(rule, Symbol)}:
        rules = {name: substitute(body, tokens) for name, body in rules.items()}
    return {**rules, **{rule.name: NOTHING for rule in targets if isinstance(rule, Symbol)}}


def _choose_start(
    grammar: SourceGrammar, profile: Profile | None, start: str | None
) -> SourceGrammar:
    if start is None:
        return grammar
    entries = profile.entry if profile else {}
    if profile and start in entries:
        name, place = f"{start}#entry", profile.place(f"entry.{start}")
        rules = dict(grammar.rules)
        rules[name] = _parse(entries[start], grammar, place, {*rules, *grammar.externals}, rules)
        return replace(grammar, start=name, rules=rules)
    if start not in grammar.rules:
        listed = f" or an entry point: {', '.join(entries)}" if entries else ""
        remedy = did_you_mean(start, [*entries, *grammar.rules], f"name a rule{listed}")
        cause = f"there is no rule `{start}` to start from"
        raise GrammarError(cause, place=grammar.place(""), remedy=remedy)
    return replace(grammar, start=start)


def _drop_for_entry(
    grammar: SourceGrammar, profile: Profile, entry: str, report: Report
) -> SourceGrammar:
    """A rule that only the tightening layers define is missing under --loose, and is skipped."""
    known = {*grammar.rules, *grammar.externals}
    defined = known.union(*(layer.rules for layer in profile.layers))
    for name in profile.entry_drop[entry]:
        require(name, defined, profile.place(f"entry_drop.{entry}"))
    names = [name for name in profile.entry_drop[entry] if name in known]
    if names:
        report.add(DROPPED, *names)
    return replace(grammar, rules={**grammar.rules, **dict.fromkeys(names, NOTHING)})


def _settle_externals(grammar: SourceGrammar, drop: bool, report: Report) -> SourceGrammar:
    missing = undefined_externals(grammar)
    if missing and not drop:
        raise GrammarError(
            f"these external tokens have no definition: {', '.join(missing)}",
            place=grammar.place(".externals"),
            remedy="define them in a profile (`tsgbnf init` writes one to fill in), "
            "or prune what needs them with --drop-externals",
        )
    rules = {**dict.fromkeys(grammar.externals, NOTHING), **grammar.rules}
    if missing:
        report.add(DROPPED_EXTERNALS, *missing)
        lost = set(grammar.rules) - productive_rules(rules)
        if lost:
            report.add(LOST_RULES, *lost)
    return replace(grammar, rules=rules)
