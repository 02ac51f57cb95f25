"""Write the rules that tie a closer, and the content before it, to its opener."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tsgbnf.compiler.ir.source import Gap, Token
from tsgbnf.compiler.ir.tree import NOTHING, Seq, Symbol, references, substitute, walk
from tsgbnf.compiler.profiles.printing import quoted
from tsgbnf.compiler.profiles.templates import tie
from tsgbnf.graphs import reachable
from tsgbnf.learn.contents import learn_content
from tsgbnf.learn.delimiters import MAX_COUNT, Count, Hole, Names, find_count
from tsgbnf.learn.evidence import Evidence
from tsgbnf.learn.pairs import MOST_OPENERS, Family, Pair, Variant, find_families, find_variants
from tsgbnf.learn.regular import learn_texts
from tsgbnf.learn.stand_ins import ALPHABET, StandIn, any_of, foremost, joined, listed, one_of
from tsgbnf.learn.surroundings import gaps_before, guard, placed, trailing_context
from tsgbnf.learn.watching import Sighting

_MOST_TAGS = 40
_MOST_COPIES = 12
_MOST_KINDS = 8  # of opener, unless the examples show more
_TAG = "tag"

Swaps = list[tuple[str, str]]


def _closer_start(family: Family | None) -> str | None:
    return "\n" * family.host.closer_starts_a_line if family else None


def _likeliest(kinds: Iterable[list[Variant]], family: Family) -> list[list[Variant]]:
    """A scanner may take any mark as a quote, and each kind costs a copy of a rule."""
    seen = {pair.opener.text for pair in family.pairs}

    def rarity(variants: list[Variant]) -> tuple[bool, bool, int]:
        openers = [text for variant in variants for text in variant.openers]
        is_usual = any(text[-1] in "([{/" or text in ("'", '"') for text in openers)
        return seen.isdisjoint(openers), not is_usual, min(len(set(text)) for text in openers)

    ranked = sorted(kinds, key=rarity)
    if len(ranked) <= _MOST_KINDS:
        return ranked
    usual = [kind for kind in ranked[:_MOST_KINDS] if not rarity(kind)[1]]
    return [kind for kind in ranked if kind in usual or not rarity(kind)[0]]


class Ties:
    """`rules` has what is settled here: some tokens, and the rules that hold a pair."""

    def __init__(self, evidence: Evidence, contents: Mapping[int, StandIn]) -> None:
        """`contents` are the tokens that are content, each as learnt from all its sightings."""
        self.evidence = evidence
        self.rules: dict[str, StandIn] = {}
        self.replaced: set[str] = set()  # tokens that only the tied rules had
        self._grammar = evidence.grammar.rules
        self._families = find_families(evidence, set(contents))
        delimiters = {t for family in self._families for t in (family.opener, family.closer)}
        self._contents = contents = {t: c for t, c in contents.items() if t not in delimiters}
        self._named_contents: set[int] = set()  # those learnt between named delimiters
        self._owner: dict[Sighting, Pair] = {}
        pairs = (pair for family in self._families for pair in family.pairs)
        for pair in sorted(pairs, key=lambda pair: pair.opener.number):
            self._owner.update((leaf, pair) for leaf in pair.inside() if leaf.token in contents)
        for token in contents:
            self._choose_default(token)
        self._share_content()
        for family in self._families:
            (self._tie_names if family.is_named else self._tie_variants)(family)

    def _choose_default(self, token: int) -> None:
        """Content means what it does outside any pair, or else in the commonest kind of pair."""
        groups: dict[object, list[Sighting]] = defaultdict(list)
        for sighting in self.evidence.sightings[token]:
            pair = self._owner.get(sighting)
            groups[pair and (pair.opener.token, pair.closer.text)].append(sighting)
        if set(groups) != {None}:
            chosen = groups.get(None) or max(groups.values(), key=len)
            pair = self._owner.get(chosen[0])
            named = next((f for f in self._families if f.is_named and pair in f.pairs), None)
            learnt = learn_content(self.evidence, chosen, _closer_start(named))
            if named:
                self._named_contents.add(token)
            self._contents[token] = learnt or self._contents[token]
        self.rules[self.evidence.names[token]] = self._contents[token]

    def _share_content(self) -> None:
        """A heredoc's text may be one of several tokens, by what ends it. All have one form."""
        for family in [family for family in self._families if family.is_named]:
            inside = {leaf for pair in family.pairs for leaf in pair.inside()}
            tokens = {leaf.token for leaf in inside if leaf.token is not None}
            for known in sorted(tokens & self._named_contents)[:1]:
                for token in sorted(tokens - self._contents.keys()):
                    seen = self.evidence.sightings[token]
                    if inside.issuperset(seen) and any("\n" in s.whole and s.text for s in seen):
                        name = self.evidence.names[known]
                        self.rules[self.evidence.names[token]] = StandIn(name, f"text, as {name}")
                        self._families = [
                            f
                            for f in self._families
                            if f.is_named or token not in (f.opener, f.closer)
                        ]

    def _content_swaps(self, pairs: Sequence[Pair], named: Family | None = None) -> Swaps:
        inside: dict[int, list[Sighting]] = defaultdict(list)
        for pair in pairs:
            for leaf in pair.inside():
                if leaf.token in self._contents and self._owner.get(leaf, pair) == pair:
                    inside[leaf.token or 0].append(leaf)
        tokens = inside.keys() - (self._named_contents if named else set())
        start = _closer_start(named)
        learnt = {token: learn_content(self.evidence, inside[token], start) for token in tokens}
        return [
            (self.evidence.names[token], found.rule)
            for token, found in sorted(learnt.items())
            if found and found.rule != self._contents[token].rule
        ]

    def _names(self, family: Family) -> tuple[str, str]:
        return self.evidence.names[family.opener], self.evidence.names[family.closer]

    def _users(self, name: str) -> list[str]:
        return [user for user, body in self._grammar.items() if name in references(body)]

    def _holders(self, family: Family) -> list[str]:
        """The smallest rules that hold both tokens."""
        parts, wanted = self.evidence.parts, set(self._names(family))
        near = reachable(
            self._users(min(wanted)), lambda n: () if n in parts.recursive else self._users(n)
        )
        found = {n: held for n in near if wanted <= (held := set(parts.of(self._grammar[n])))}
        return [
            name
            for name, held in found.items()
            if not held & found.keys() - parts.recursive and name not in self.rules
        ]

    def _merge(self, family: Family, whole: StandIn) -> bool:
        """Make the opener the whole text, if nothing but content ever stands inside the pair."""
        opener, closer = self._names(family)
        inside: set[str] = set()
        spans = 0
        for user in self._users(opener):
            for node in walk(self._grammar[user]):
                items = node.items if isinstance(node, Seq) else ()
                if Symbol(opener) in items and Symbol(closer) in items:
                    between = items[items.index(Symbol(opener)) + 1 : items.index(Symbol(closer))]
                    if any(isinstance(n, Token) for item in between for n in walk(item)):
                        return False
                    inside.update(name for item in between for name in references(item))
                    spans += 1
        users = {user for name in (*inside, closer) for user in self._users(name)}
        if not spans or opener == closer or inside & self._grammar.keys():
            return False
        if users != set(self._users(opener)):
            return False
        self.rules[opener] = whole
        self.rules |= dict.fromkeys([*sorted(inside), closer], StandIn('""', f"part of {opener}"))
        return True

    def _whole(self, family: Family, rule: str, what: str) -> StandIn:
        gaps = gaps_before(self.evidence, [pair.opener for pair in family.pairs])
        return StandIn(rule if gaps == Gap.ANY else f"{guard(gaps)} ({rule})", what)

    def _tie_variants(self, family: Family) -> None:
        host = family.host
        count = find_count(*host.pair.texts(), host.fits, host.opens)
        lowest = count and (count.opener.filled(""), count.closer.filled(""))
        if count and lowest and host.holds_any_text(*lowest):
            rule = " | ".join(self._counted(family, count))
            what = f"delimiters with a count, up to {MAX_COUNT}, and all between them"
            if self._merge(family, self._whole(family, rule, what)):
                return
        groups: dict[tuple[object, ...], list[Variant]] = defaultdict(list)
        for variant in find_variants(family):
            closers = tuple(sorted({pair.closer.text for pair in variant.pairs}))
            groups[closers, *self._content_swaps(variant.pairs)].append(variant)
        opener, closer = self._names(family)
        copies: list[Swaps] = []
        for variants in _likeliest(groups.values(), family):
            swaps = self._content_swaps(variants[0].pairs)
            if len(groups) > 1:
                ends = [pair.closer for variant in variants for pair in variant.pairs]
                end = placed(self._closers(ends), gaps_before(self.evidence, ends))
                swaps = [(opener, self._openers(family, variants)), *swaps, (closer, end)]
            copies.append(swaps)
        if any(copies):
            left_out = f", less {len(groups) - len(copies)} rare ones" * (len(groups) > len(copies))
            self._tie(family, copies, f"one copy for each kind of opener{left_out}", "{}")

    def _closers(self, sightings: list[Sighting]) -> str:
        """One token. Some take flags after them, as a regex does."""
        like = min(sightings, key=lambda sighting: len(sighting.text))
        more = [c for c in ALPHABET if self.evidence.reads(like, like.whole + 2 * c)]
        texts = sorted({sighting.text for sighting in sightings})
        if more and all(text.startswith(like.text) for text in texts):
            return f"@token({quoted(like.text)} {one_of(more)}*)"
        return f"@token({listed(texts)})" if texts[1:] else listed(texts)

    def _counted(self, family: Family, count: Count) -> Iterator[str]:
        host = family.host
        starts: dict[tuple[Hole, str], list[str]] = defaultdict(list)
        for variant in find_variants(family, count.unit):
            for opener in variant.openers:
                closer = variant.pairs[0].closer.text
                if found := find_count(opener, closer, host.fits, host.opens, count.unit):
                    starts[found.closer, found.opener.tail].append(found.opener.head)
        for (closer_hole, tail), heads in starts.items():
            start, end = Count(Hole("", tail), closer_hole, count.unit).delimiters()
            yield f"@counted({foremost(joined(any_of(map(quoted, heads)), start))}, {end})"

    def _openers(self, family: Family, variants: list[Variant]) -> str:
        texts = [text for variant in variants for text in variant.openers]
        rule = listed(texts)
        if any(len(variant.openers) > MOST_OPENERS for variant in variants):
            states = {variant.state for variant in variants} - {None}
            learnt, machine = learn_texts(
                lambda t: bool(t.strip() == t) and family.host.state(t) in states, texts
            )
            rule = learnt.rule if machine and not learnt.doubt else rule
        gaps = gaps_before(self.evidence, [pair.opener for pair in family.pairs])
        return rule if gaps == Gap.ANY else placed(f"@token({rule})", gaps)

    def _tie_names(self, family: Family) -> None:
        host, (opener, closer) = family.host, self._names(family)
        start, end = host.pair.texts()
        is_anchored = host.closer_starts_a_line
        texts = [pair.texts() for pair in family.pairs]
        if not is_anchored and opener != closer and all(a == b for a, b in texts):
            self._tie_tags(family)
            return
        names = Names.of(texts, host.fits_in_place)
        what = "delimiters with a name, from a list"
        is_apart = is_anchored and not self._holders(family)
        if is_apart or host.holds_any_text(start, end):
            line = self._line_start(family) if is_anchored else ""
            forms = (
                foremost(joined(names.opener("@tag"), quoted("\n" * is_anchored))),
                joined(line, names.closer("@tag")),
            )
            rule = f"@heredoc({names.listed()}, {', '.join(forms)})"
            whole = self._whole(family, rule, f"{what}, and all between them")
            if is_apart:
                doubt = "no rule holds both delimiters, so the opener must end its line"
                self.rules[opener] = replace(whole, doubt=doubt)
                self.rules[closer] = StandIn("@nothing", f"part of {opener}")
            if is_apart or self._merge(family, whole):
                return
        starts, ends = [p.opener for p in family.pairs], [p.closer for p in family.pairs]

        def delimiter(rule: str, holes: list[Hole], sightings: list[Sighting], gaps: Gap) -> str:
            trailing = trailing_context(self.evidence, sightings)
            if not any(hole.tail for hole in holes) or trailing.refused:
                trailing = trailing._replace(refused=trailing.refused | trailing.absorbed)
            if "" in names.names and Hole("", "") in holes:
                return rule  # a token cannot be empty
            # It must also beat the content, which has the same text.
            return trailing.around(foremost(rule, 1), gaps)

        first = delimiter(
            names.opener(_TAG), names.openers, starts, gaps_before(self.evidence, starts)
        )
        if is_anchored:
            last = delimiter(
                joined(self._line_start(family), names.closer(_TAG)), names.closers, ends, Gap.NONE
            )
        else:
            last = delimiter(
                names.closer(_TAG), names.closers, ends, gaps_before(self.evidence, ends)
            )
        same = [pair for pair in family.pairs if pair.texts() == (start, end)]
        swaps = [(opener, first), *self._content_swaps(same, family), (closer, last)]
        self._tie(family, [swaps], what, f"@each({_TAG}, {names.listed()}, {{}})")

    def _line_start(self, family: Family) -> str:
        """What a closer that starts a line takes with it."""
        host = family.host
        indents = host.parse(*host.pair.texts(), [host.middle.rstrip(" \t") + " \t"])
        ends_in_token = {
            "\n" not in pair.closer.gap and before.token is None and "\n" in before.whole
            for pair in family.pairs
            for before in [pair.closer.leaves[pair.closer.number - 1]]
        }
        line = "" if ends_in_token == {True} else r"\n?" if True in ends_in_token else r"\n"
        if indents:
            return rf"/{line}[ \t]*/"
        return quoted("\n") if line == r"\n" else f"/{line}/" if line else ""

    def _tie_tags(self, family: Family) -> None:
        opener, closer = self._names(family)
        sightings = self.evidence.sightings[family.opener]
        names = [name for name, _ in Counter(s.text for s in sightings).most_common(_MOST_TAGS)]
        what = "a closing tag repeats a listed name; other names pair with one another freely"
        others, _ = learn_texts(
            lambda text: text == text.strip() and family.host.opens(text), names
        )
        # The scanner may make other tokens of some names.
        modes = {sighting.context.mode for sighting in sightings}
        rivals = (
            s for s in self.evidence.leaves() if s.context.mode in modes and s.token is not None
        )
        special = sorted(
            {s.text.lower() for s in rivals if s.text.isalpha() and not family.host.opens(s.text)}
        )
        free = " - ".join([others.rule, *(f"{quoted(name)}i" for name in special)])
        holders = self._holders(family)
        for holder in holders:
            rule = f"@tags({listed(names)}, @original, {opener}, {closer}, {free})"
            doubt = "list your own tags, and remove the last argument to allow no others"
            self.rules[holder] = StandIn(rule, what, doubt=doubt)
        self.replaced.update(name for name in (opener, closer) if self._is_only_in(name, holders))

    def _tie(self, family: Family, copies: list[Swaps], what: str, frame: str) -> None:
        holders = self._holders(family)
        for holder in holders:
            rules = []
            for number, swaps in enumerate(copies, 1):
                suffix = f"_in_{holder.lstrip('_')}" + (f"_{number}" if len(copies) > 1 else "")
                content = [(old, new) for old, new in swaps if old not in self._names(family)]
                detours = self._detours(holder, content, suffix)
                rules.append(self._tied(self._paired(family, holder), holder, swaps + detours))
            rule = frame.replace("{}", "\n| ".join(dict.fromkeys(rules)))
            if rule != "@original":
                self.rules[holder] = StandIn(rule, what)
        for name in self._names(family):
            if all(name in dict(swaps) for swaps in copies) and self._is_only_in(name, holders):
                self.replaced.add(name)

    def _is_only_in(self, name: str, holders: list[str]) -> bool:
        """Whether each use of a token is in a holder, or in a part that is copied into one."""
        above = reachable([name], lambda n: () if n in holders else self._users(n))
        parts = set(above) - {name, *holders}
        grammar = self.evidence.grammar
        extras = (extra for rule in grammar.extras for extra in references(rule))
        return parts.isdisjoint([grammar.start, *extras, *self.evidence.parts.recursive])

    def _paired(self, family: Family, holder: str) -> str:
        """A grammar may leave it to the scanner that an opener needs a closer."""
        opener, closer = self._names(family)
        body = self._grammar[holder]
        whole = tie(self.evidence.parts, body, *map(Symbol, (opener, opener, closer, closer)))
        no_opener, no_closer = (
            references(substitute(whole, {Symbol(name): NOTHING})) for name in (opener, closer)
        )
        is_loose = opener != closer and (closer in no_opener or opener in no_closer)
        return f"@together(@original, {opener}, {closer})" if is_loose else "@original"

    def _tied(self, rule: str, name: str, swaps: Swaps) -> str:
        held = self.evidence.parts.of(self._grammar[name])
        kept = [f"{old}, {new}" for old, new in swaps if old in held]
        return f"@tie({rule}, {', '.join(kept)})" if kept else rule

    def _detours(self, holder: str, content: Swaps, suffix: str) -> Swaps:
        """Copy the recursive rules that lie between a pair and its content."""
        owners = {
            user
            for family in self._families
            if self._has_content(family)
            for user in self._users(self._names(family)[0])
        }
        below = reachable(
            references(self._grammar[holder]),
            lambda n: (
                references(self._grammar[n]) if n in self._grammar and n not in owners else ()
            ),
        )
        above = reachable(dict(content), lambda n: set(self._users(n)) - owners - {holder})
        between = [n for n in below if n in above and n in self.evidence.parts.recursive]
        if len(between) > _MOST_COPIES:
            return []
        detours = [(name, name + suffix) for name in between]
        for name, copy in detours:
            rule = self._tied(name, name, content + detours)
            self.rules[copy] = StandIn(rule, f"{name}, with the content that {holder} has")
        return detours

    def _has_content(self, family: Family) -> bool:
        return not set(self._owner.values()).isdisjoint(family.pairs)
