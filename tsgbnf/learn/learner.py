"""From examples and a compiled parser to a stand-in for each external token."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from pathlib import Path

from tsgbnf.compiler.front.grammar_json import read_grammar_json
from tsgbnf.compiler.ir.source import Token
from tsgbnf.compiler.profiles.apply import undefined_externals
from tsgbnf.compiler.report import Report
from tsgbnf.files import read_text
from tsgbnf.learn.abi import TSLanguage
from tsgbnf.learn.conditions import LINE_BREAK, learn_condition
from tsgbnf.learn.contents import learn_content
from tsgbnf.learn.delimited import learn_delimited
from tsgbnf.learn.evidence import Evidence
from tsgbnf.learn.indentation import find_layout, learn_layout
from tsgbnf.learn.isolation import ScannerError, Watchdog
from tsgbnf.learn.neighbours import matches
from tsgbnf.learn.regular import learn_regular, takes_blanks
from tsgbnf.learn.stand_ins import StandIn
from tsgbnf.learn.ties import Ties
from tsgbnf.learn.unseen import find_unseen
from tsgbnf.learn.uses import learn_by_use
from tsgbnf.learn.variations import add_variations
from tsgbnf.learn.versions import aliases, check_parser
from tsgbnf.learn.watching import Sighting, Watcher
from tsgbnf.verify.parsers import find_language
from tsgbnf.verify.samples import Sample

MAX_WATCHED = 500_000  # characters of the examples, shortest first


@dataclass(frozen=True)
class Lesson:
    grammar: Path
    parser: str  # empty for the module that goes by the grammar's name
    samples: Sequence[Sample]
    any_version: bool = False


@dataclass
class Learnt:
    grammar: str
    parser: str
    externals: list[str]
    examples: int  # that were watched
    rules: dict[str, StandIn] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)  # other keys of [scanner]
    warnings: list[str] = field(default_factory=list)


def learn_scanner(lesson: Lesson, watchdog: Watchdog) -> Learnt:
    """It runs the scanner, so it belongs in a child process."""
    grammar = read_grammar_json(lesson.grammar, Report())
    document = json.loads(read_text(lesson.grammar))
    parser = lesson.parser or f"tree_sitter_{grammar.name}"
    watchdog.begin("loading")
    language = TSLanguage.from_address(find_language(parser))
    check_parser(language, document, grammar, parser, not lesson.any_version)
    names = [str(node.get("name", "")) for node in document.get("externals") or ()]
    watcher = Watcher(language, watchdog)
    evidence = Evidence(grammar, names, watcher, _watch(lesson, watcher, watchdog))
    learnt = Learnt(grammar.name, parser, names, len(evidence.examples))
    seen = {name: len(evidence.sightings[token]) for token, name in enumerate(names)}
    needed = undefined_externals(grammar)
    tokens = {name: token for token, name in enumerate(names) if name in needed}

    other_names = aliases(document)
    watchdog.begin("trying the usual kinds of literal")
    words = {t: [*other_names.get(name, []), *name.split("_")] for name, t in tokens.items()}
    add_variations(evidence, words)
    for name, token in tokens.items():
        if not evidence.sightings[token]:
            watchdog.begin(f"looking for `{name}`")
            find_unseen(evidence, token, other_names.get(name, []))
    contents = {}
    for name, token in tokens.items():
        watchdog.begin(f"probing `{name}`")
        sightings = evidence.sightings[token]
        if sightings and (content := learn_content(evidence, sightings)):
            contents[token] = content
    watchdog.begin("trying other delimiters")
    ties = Ties(evidence, contents)
    rules = ties.rules
    watchdog.begin("probing indentation")
    layout = find_layout(evidence, tokens.values())
    lines = learn_layout(evidence, layout) if layout else None
    if lines and lines.keys().isdisjoint(rules):
        rules |= lines
        learnt.settings["line_breaks"] = "in-brackets"
        layout = None
    for token, name in enumerate(names):
        watchdog.begin(f"probing `{name}`")
        if name in tokens and name not in rules and name not in ties.replaced:
            rules[name] = _learn_token(evidence, evidence.sightings[token])
            rules |= {k: v for k, v in learn_by_use(evidence, token).items() if k not in rules}
        elif name in grammar.rules and (more := _beyond_its_rule(evidence, token)):
            rules[name] = (found := _learn_token(evidence, more)).written(
                f"@original | {found.rule}"
            )
    _let_tokens_cross_lines(evidence, rules)
    for name in (layout.indent, layout.dedent) if layout else ():
        doubt = "it is indentation, which this does not measure: see @margin and @indented"
        rules[name] = replace(rules[name], doubt=doubt)

    learnt.rules = {name: replace(rules[name], seen=seen[name]) for name in names if name in rules}
    learnt.rules |= {name: rule for name, rule in rules.items() if name not in names}
    if overruns := watcher.scanner.overruns:
        text = min(overruns, key=len)[:60]
        learnt.warnings.append(f"the scanner reads on past the end of the input, as on {text!r}")
    return learnt


def _watch(lesson: Lesson, watcher: Watcher, watchdog: Watchdog) -> list[list[Sighting]]:
    examples, size = [], 0
    for sample in sorted(lesson.samples, key=lambda sample: len(sample.text)):
        if size > MAX_WATCHED:
            break
        watchdog.begin(f"parsing {sample.name}")
        if (leaves := watcher.watch(sample.text)) is not None:
            examples.append(leaves)
            size += len(sample.text)
    if not examples:
        raise ScannerError(
            "the parser refuses every example, so there is nothing to learn from",
            place=lesson.samples[0].name if lesson.samples else lesson.parser,
            remedy="check that the examples and the parser are of one language",
        )
    return examples


def _learn_token(evidence: Evidence, sightings: list[Sighting]) -> StandIn:
    if not sightings:
        doubt = "no probe found it either; add an example with it, unless it is for errors alone"
        return StandIn("@nothing", "left out", doubt=doubt)
    parts: list[StandIn] = []
    solid = [sighting for sighting in sightings if sighting.text]
    is_raw = takes_blanks(evidence, sightings)
    delimited, openers = learn_delimited(evidence, solid)
    if delimited:
        parts.append(delimited)
    kept = sightings if is_raw else solid
    if others := [sighting for sighting in kept if not sighting.text.startswith(tuple(openers))]:
        parts.append(learn_regular(evidence, others, openers, is_raw))
    if not is_raw and (blank := [sighting for sighting in sightings if not sighting.text]):
        parts.append(learn_condition(evidence, blank))
    return reduce(or_, parts)


def _beyond_its_rule(evidence: Evidence, token: int) -> list[Sighting]:
    """The sightings that the grammar's own fallback for a token does not match."""
    rule = evidence.grammar.rules[evidence.names[token]]
    if not isinstance(rule, Token):
        return []
    sightings = {s.whole: s for s in evidence.sightings[token][:200]}.values()
    return [s for s in sightings if not (matches(rule, s.text) or matches(rule, s.whole))]


def _let_tokens_cross_lines(evidence: Evidence, rules: dict[str, StandIn]) -> None:
    """A scanner may skip the line breaks that it would have made tokens, to reach an `else`."""
    breaks = {
        t
        for t, n in enumerate(evidence.names)
        if n in rules and rules[n].rule.startswith(LINE_BREAK)
    }
    expected = evidence.scanner.expected
    for token, name in enumerate(evidence.names):
        if name in rules and any(
            s.text.isalpha() and "\n" in s.gap and breaks & expected[s.context.mode]
            for s in evidence.sightings[token]
        ):
            rules[name] = rules[name].written(f"{LINE_BREAK}* ({rules[name].rule})")
