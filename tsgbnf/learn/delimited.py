"""Learn a token that runs from an opener to a closer: a comment, a raw string, a heredoc."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from tsgbnf.compiler.profiles.printing import quoted
from tsgbnf.learn.delimiters import MAX_COUNT, Names, find_count, is_named
from tsgbnf.learn.evidence import FILLER, Evidence, edits
from tsgbnf.learn.stand_ins import ALPHABET, StandIn, foremost, mirrored
from tsgbnf.learn.surroundings import gaps_before, placed
from tsgbnf.learn.watching import Sighting

_LONGEST = 24  # of a delimiter
_MOST_TRIED = 40
_PROBES = 200


@dataclass
class _Form:
    like: Sighting
    opener: str
    closer: str
    inner: str = ""  # the opener that nests

    def end(self, text: str) -> int | None:
        if not text.startswith(self.opener):
            return None
        at, depth = len(self.opener), 1
        while at < len(text) and depth:
            if text.startswith(self.closer, at):
                at, depth = at + len(self.closer), depth - 1
            elif self.inner and text.startswith(self.inner, at):
                at, depth = at + len(self.inner), depth + 1
            else:
                at += 1
        return None if depth else at


def learn_delimited(
    evidence: Evidence, sightings: Sequence[Sighting]
) -> tuple[StandIn | None, list[str]]:
    """The forms that a template fits, and their openers."""
    forms: list[_Form] = []
    shortest = sorted({s.text: s for s in sightings}.values(), key=lambda s: len(s.text))
    misses = 0
    for like in shortest[:_MOST_TRIED]:
        if misses < 6 and not any(form.end(like.text) == len(like.text) for form in forms):
            form = _find_form(evidence, like)
            misses += form is None
            if form and all((f.opener, f.closer) != (form.opener, form.closer) for f in forms):
                forms.append(form)
    found: dict[str, StandIn] = {}
    openers: list[str] = []
    named = [f for f in forms if is_named(f.opener, f.closer, _fits(evidence, f.like))]
    gaps = gaps_before(evidence, sightings) if forms else None
    for form in forms:
        if gaps is None or not (template := _template(evidence, form, named)):
            continue
        rule, what, starts = template
        if form.opener and not form.inner:
            rule = placed(rule if form.like.is_extra else foremost(rule), gaps)
        found.setdefault(rule, StandIn(rule, what, *_agreement(evidence, form)))
        openers += starts
    return reduce(or_, found.values()) if found else None, openers


def _fits(evidence: Evidence, like: Sighting) -> Callable[[str, str], bool]:
    def fits(opener: str, closer: str) -> bool:
        whole = like.gap + opener + FILLER + closer
        # A second closer shows that the first one ends the token.
        return evidence.reads(like, whole, like.after(1) + FILLER + closer + like.after())

    return fits


def _find_form(evidence: Evidence, like: Sighting) -> _Form | None:
    text, fits = like.text, _fits(evidence, like)
    for head in range(min(len(text), _LONGEST)):
        for tail in range(1, min(len(text) - head, _LONGEST) + 1):
            opener, closer = text[:head], text[-tail:]
            if fits(opener, closer) and all(fits(opener + body, closer) for body in ("x 1", "x;,")):
                inners = [opener[:n] for n in range(1, head + 1)] + [mirrored(closer)]
                nests = (
                    i for i in inners if i != closer and fits(f"{opener}x{i}x{closer}", closer)
                )
                return _Form(like, opener, closer, next(nests, ""))
    return None


def _template(
    evidence: Evidence, form: _Form, named: list[_Form]
) -> tuple[str, str, list[str]] | None:
    fits = _fits(evidence, form.like)
    opener, closer, inner = quoted(form.opener), quoted(form.closer), quoted(form.inner)
    if form.inner and not fits(f"{form.opener}x\\{form.closer}", form.closer):
        rule = f"@nested_rest({inner}, {closer})"
        rule = f"@nested({inner}, {closer})" if inner == opener else f"{opener} {rule}"
        return rule.removeprefix('"" '), "delimiters that nest", [form.opener]
    if named:
        names = Names.of(((f.opener, f.closer) for f in named), _fits(evidence, named[0].like))
        starts = [hole.filled(name) for hole in names.openers for name in names.names]
        if form in named or form.opener in starts:
            rule = f"@heredoc({names.listed()}, {names.opener('@tag')}, {names.closer('@tag')})"
            return rule, "delimiters with a name, from a list", [*starts, form.opener]
    if count := find_count(form.opener, form.closer, fits, lambda _: True):
        starts = [count.opener.filled(count.unit * n) for n in range(MAX_COUNT + 1)]
        starts.append(count.opener.head + count.unit * MAX_COUNT)
        return count.rule(), f"delimiters with a count, up to {MAX_COUNT}", starts
    if len(form.closer) == 1 or fits(f"{form.opener}x\\{form.closer}", form.closer):
        return None  # a regex says it as well, and can hold escapes
    if not form.opener:
        return f"@immediate({foremost(f'@through({closer})')})", "text through a closer", [""]
    return f"@token({opener} @through({closer}))", "text between delimiters", [form.opener]


def _agreement(evidence: Evidence, form: _Form) -> tuple[int, int]:
    like, agreed = form.like, 0
    bodies = [FILLER, form.opener, form.closer, f"{form.inner}x{form.closer}", *ALPHABET[:16]]
    probes = dict.fromkeys(edits(bodies, _PROBES))
    for body in probes:
        text = f"{form.opener}x{body}{form.closer}{like.after(1)}"
        end = evidence.end_of(like.token, like.context, like.gap + text)
        expected = form.end(text)
        if expected is None:  # a scanner may well take an unclosed one, to the end of the input
            agreed += end in (None, len(like.gap + text))
        else:
            agreed += end == len(like.gap) + expected
    return agreed, len(probes)
