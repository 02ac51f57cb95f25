"""Apply a profile and the chosen entry point to a grammar."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tsgbnf.compiler.ir.rule_graph import productive_rules, reachable_rules
from tsgbnf.compiler.ir.source import Reserved, Rule, Rules, SourceGrammar, Text, Token, choice
from tsgbnf.compiler.ir.tree import NOTHING, Symbol, options, references, substitute, walk
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.locate import profile_for
from tsgbnf.compiler.profiles.notation import parse_notation
from tsgbnf.compiler.profiles.profile import LARK, SCANNER, Layer, Profile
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
        mentions = _mentioned_names(profile)
        for layer in profile.layers:
            if _applies(layer, settings):
                grammar = _apply_layer(grammar, layer, mentions, report)
        grammar = _apply_limits(grammar, profile, report)
        for note in () if settings.loose else profile.notes:
            report.add(KNOWN_LIMIT, text=note)
    fragment = "snippet" if settings.markdown and profile and "snippet" in profile.entry else None
    start = settings.start or fragment
    grammar = _choose_start(grammar, profile, start)
    if profile and start and start in profile.entry_drop:
        grammar = _drop_for_entry(grammar, profile, start, report)
    return _settle_externals(grammar, settings.drop_externals, report)


def _applies(layer: Layer, settings: Options) -> bool:
    if settings.loose:
        return layer.prefix == SCANNER
    return layer.prefix != LARK or settings.format == "lark"


def undefined_externals(grammar: SourceGrammar) -> list[str]:
    """The external tokens that a rule or an extra needs and nothing defines."""
    roots = [grammar.start, *(name for extra in grammar.extras for name in references(extra))]
    return sorted(n for n in reachable_rules(grammar.rules, roots) if n not in grammar.rules)


def _mentioned_names(profile: Profile) -> set[str]:
    texts: list[object] = [*profile.entry.values()]
    for layer in profile.layers:
        texts += [*layer.rules.values(), layer.word, layer.extras, layer.reserved, layer.contextual]
    return {name for text in texts if isinstance(text, str) for name in re.findall(r"\w+", text)}


def _parse(
    text: str,
    grammar: SourceGrammar,
    place: str,
    known: Iterable[str],
    helpers: dict[str, Rule],
    original: Rule | None = None,
) -> Rule:
    """Any new rules that it calls are added to `helpers`."""
    try:
        rule = parse_notation(text, grammar.rules, original, helpers)
    except GrammarError as error:
        raise ProfileError(error.cause, place=place, remedy=error.remedy, kind=error.kind) from None
    for name in references(rule):
        if name not in helpers:
            _require(name, known, place)
    for node in walk(rule):
        if isinstance(node, Reserved) and node.context not in (None, *grammar.reserved):
            remedy = did_you_mean(str(node.context), grammar.reserved, "use `@unreserved`")
            cause = f"the grammar has no reserved set `{node.context}`"
            raise ProfileError(cause, place=place, remedy=remedy)
    return rule


def _require(name: str, known: Iterable[str], place: str) -> None:
    if name not in known:
        remedy = did_you_mean(name, known, "define it, or check the grammar's version")
        raise ProfileError(
            f"the grammar has no rule `{name}`", place=place, remedy=remedy, kind="undefined-symbol"
        )


def _apply_layer(
    grammar: SourceGrammar, layer: Layer, mentions: set[str], report: Report
) -> SourceGrammar:
    known = {*grammar.rules, *grammar.externals, *layer.rules}
    rules, places = dict(grammar.rules), dict(grammar.places)
    for name, text in layer.rules.items():
        places[name] = layer.place(f"rules.{name}")
        rules[name] = _parse(text, grammar, places[name], known, rules, grammar.rules.get(name))
        if name in grammar.rules or name in grammar.externals:
            always = STAND_IN if name in grammar.externals else REWRITTEN
            report.add(always if layer.prefix == SCANNER else TIGHTENED, name)

    def parse(text: str, key: str, original: Rule | None = None) -> tuple[Rule, ...]:
        return options(_parse(text, grammar, layer.place(key), known, rules, original))

    def words(listed: list[str] | str, key: str) -> tuple[Rule, ...]:
        return parse(listed, key) if isinstance(listed, str) else _as_tokens(listed)

    extras = grammar.extras
    if layer.extras is not None:
        extras = parse(layer.extras, "extras", choice(*extras))
        report.add(OWN_EXTRAS)
    _check_new_rules_are_used(grammar, layer, mentions)
    if dropped := [rule for text in layer.drop for rule in parse(text, "drop")]:
        rules = _drop(rules, dropped, layer.place("drop"))
        report.add(DROPPED, *layer.drop)
    if layer.word is not None:
        _require(layer.word, known, layer.place("word"))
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


def _as_tokens(words: list[str]) -> tuple[Rule, ...]:
    return tuple(Token(Text(word)) for word in words)


def _check_new_rules_are_used(grammar: SourceGrammar, layer: Layer, mentions: set[str]) -> None:
    """A misspelt name would otherwise define a rule that changes nothing."""
    for name in layer.rules:
        if name not in grammar.rules and name not in grammar.externals and name not in mentions:
            raise ProfileError(
                f"the grammar has no rule `{name}`, and the profile does not use it",
                place=layer.place(f"rules.{name}"),
                remedy=did_you_mean(name, [*grammar.rules, *grammar.externals], "remove it"),
                kind="undefined-symbol",
            )


def _drop(rules: Rules, dropped: list[Rule], place: str) -> dict[str, Rule]:
    tokens: dict[Rule, Rule] = {rule: NOTHING for rule in dropped if not isinstance(rule, Symbol)}
    if tokens:
        present = {node for body in rules.values() for node in walk(body, into_tokens=False)}
        if not present.issuperset(tokens):
            cause = "it lists a token that the grammar does not have"
            raise ProfileError(cause, place=place, remedy="spell it as the grammar does")
        rules = {name: substitute(body, tokens) for name, body in rules.items()}
    return {**rules, **{rule.name: NOTHING for rule in dropped if isinstance(rule, Symbol)}}


def _apply_limits(grammar: SourceGrammar, profile: Profile, report: Report) -> SourceGrammar:
    rules, contextual = dict(grammar.rules), grammar.contextual
    for name, words in profile.limit.items():
        _require(name, {*rules, *grammar.externals}, profile.place(f"limit.{name}"))
        rules[name] = choice(*_as_tokens(words))
        # Being on a list must not stop a word from being a name elsewhere.
        contextual += _as_tokens(words)
        report.add(LIMITED, name)
    return replace(grammar, rules=rules, contextual=contextual)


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
        _require(name, defined, profile.place(f"entry_drop.{entry}"))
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
