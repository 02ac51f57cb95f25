"""What the examples show of a scanner, and the means to ask it more."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tsgbnf.compiler.ir.source import Gap, Rule, SourceGrammar, Token
from tsgbnf.compiler.ir.tree import Symbol, literal_text, options, references, walk
from tsgbnf.compiler.profiles.templates import Parts
from tsgbnf.learn.neighbours import followers, matches, plainest_text
from tsgbnf.learn.scanner import Context
from tsgbnf.learn.stand_ins import ALPHABET
from tsgbnf.learn.watching import Sighting, Watcher

GAPS = {Gap.NONE: "", Gap.SPACE: " ", Gap.LINE: "\n"}
FILLER = "xqx"  # text that means nothing to any scanner


class Evidence:
    def __init__(
        self,
        grammar: SourceGrammar,
        names: Sequence[str],
        watcher: Watcher,
        examples: Iterable[list[Sighting]],
    ) -> None:
        """`names` are those of the externals, in order. A string or a regex has none."""
        self.grammar = grammar
        self.names = names
        self.watcher = watcher
        self.scanner = watcher.scanner
        self.parts = Parts(grammar.rules)
        self.examples: list[list[Sighting]] = []
        self.sightings: dict[int, list[Sighting]] = defaultdict(list)
        for leaves in sorted(examples, key=len):
            self.add(leaves)

    def add(self, leaves: list[Sighting]) -> None:
        self.examples.append(leaves)
        for leaf in leaves:
            if leaf.token is not None:
                self.sightings[leaf.token].append(leaf)

    def leaves(self) -> Iterator[Sighting]:
        return (leaf for leaves in self.examples for leaf in leaves)

    def end_of(self, token: int | None, context: Context, text: str) -> int | None:
        """Where a token ends, if it is the one that the scanner makes of a text."""
        scan = self.scanner.scan(context, text)
        return scan.end if scan and scan.token == token else None

    def reads(self, like: Sighting, text: str, after: str | None = None) -> bool:
        """Whether a text is one whole token in the place of another."""
        after = like.after() if after is None else after
        return self.end_of(like.token, like.context, text + after) == len(text)

    @cached_property
    def followers(self) -> dict[str, list[Rule]]:
        empty = {self.names[t] for t, seen in self.sightings.items() if seen and is_blank(seen)}
        return followers(self.grammar, empty)

    def text_of(self, leaf: Rule) -> str:
        """An example of a follower. That of the end of the input is empty."""
        if not isinstance(leaf, Symbol):
            return plainest_text(leaf)
        if leaf.name in self.grammar.rules:
            return plainest_text(self.grammar.rules[leaf.name])
        seen = self.sightings[self.names.index(leaf.name)]
        return min((s.text for s in seen if s.text), key=len, default=FILLER)

    def start_of(self, rule: Rule) -> str:
        """An example of a rule's first token."""
        for _ in self.grammar.rules:
            if isinstance(rule, Symbol) and rule.name in self.grammar.rules:
                rule = self.grammar.rules[rule.name]
            elif not isinstance(rule, Token) and rule.children():
                rule = rule.children()[0]
            else:
                break
        return self.text_of(rule)

    @cached_property
    def marks(self) -> list[str]:
        """The grammar's strings of three or more characters that are not words."""
        nodes = (node for body in self.grammar.rules.values() for node in walk(body))
        texts = {*map(literal_text, nodes)}
        return sorted(t for t in texts if len(t) > 2 and not any(map(str.isalnum, t)))

    def is_in_an_extra(self, token: int | None) -> bool:
        extras = {name for extra in self.grammar.extras for name in references(extra)}
        name, rules = self.names[token or 0], self.grammar.rules
        return any(name in references(rules[extra]) for extra in extras & rules.keys())

    @cached_property
    def gaps(self) -> dict[Gap, str]:
        """The kinds of gap that the grammar's extras allow, each with an example."""
        named = (
            self.grammar.rules.get(e.name, e) if isinstance(e, Symbol) else e
            for e in self.grammar.extras
        )
        tokens = [
            option for extra in named for option in options(extra) if isinstance(option, Token)
        ]
        return {
            kind: text
            for kind, text in GAPS.items()
            if not text or any(matches(token, text) for token in tokens)
        }

    @cached_property
    def blanks_are_tokens(self) -> bool:
        """Then the scanner runs again after a gap, whether or not it would skip one."""
        return any(leaf.is_extra and leaf.whole == " " for leaf in self.leaves())


def is_blank(sightings: Iterable[Sighting]) -> bool:
    return not any(sighting.text for sighting in sightings)


def gap_kind(gap: str) -> Gap:
    return Gap.LINE if "\n" in gap else Gap.SPACE if gap else Gap.NONE


def in_varied_contexts(sightings: Sequence[Sighting], count: int) -> list[Sighting]:
    """One from each of the commonest contexts."""
    kinds = [sighting.context[:2] for sighting in sightings]
    return [sightings[kinds.index(kind)] for kind, _ in Counter(kinds).most_common(count)]


def edits(texts: Sequence[str], count: int, telling: str = "") -> Iterator[str]:
    """Seeded near misses of some texts. `telling` are characters to try more often."""
    rng = random.Random(0)
    texts = [text[:40] for text in texts]
    for _ in range(count):
        text = rng.choice(texts)
        for _ in range(rng.choice((1, 1, 2, 3))):
            at, other = rng.randint(0, len(text)), rng.choice(texts)
            cut = rng.randint(0, len(other))
            letters = rng.choice((ALPHABET, telling or ALPHABET, other or ALPHABET))
            new = rng.choice((rng.choice(letters), rng.choice(letters), "", other[cut : cut + 4]))
            text = text[:at] + new + text[at + rng.choice((0, 0, 1)) :]
        yield text
