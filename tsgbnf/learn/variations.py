"""Make more examples, by putting the usual kinds of literal and comment into those given.

The parser judges each, so a form that the language lacks does no harm. A token that only follows
another one, such as the end of a raw string, is found this way and no other.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from tsgbnf.learn.evidence import Evidence
from tsgbnf.learn.stand_ins import mirrored
from tsgbnf.learn.watching import Sighting

_PREFIXES = ("", *"rRbfs@$", "$@", "@$", "$$", "raw")
_QUOTES = ('"', "'", "`", '"""', "'''", "''")
_OPENERS = (
    *("[[", "[=[", "{|", "{id|", "$$", "$id$", "/", '#"', '##"', '#"""', "#'", "(*", "{-"),
    *("/*", "/**", "#=", "#|", "<#"),
)
_PAIRS = (
    *(('r#"', '"#'), ('r"(', ')"'), ('R"(', ')"'), ('R"id(', ')id"'), ("{id|", "|id}")),
    *(("--[[", "]]"), ("#[[", "]]"), ("<!--", "-->"), ("<![CDATA[", "]]>"), ("/**", "*/")),
    *(("|||\n  ", "\n|||"), ('"""\n', '\n"""'), ('@"\n', '\n"@'), ("$id$", "$id$")),
    *((f"{mark}EOF\n", "\nEOF\n") for mark in ("<<", "<<<")),
    ("<<<'EOF'\n", "\nEOF\n"),
    *((f"{mark}(", ")") for mark in ("%", "%w", "%i", "%s", "%r", "%x", "~s", "~S")),
)
_PLAIN = "a b"
_BODIES = ("a\nb", *(f"a {x} c" for x in ("${b}", "{b}", "$b", "#{b}", "\\(b)", "\\#(b)", "\\n")))

_HOSTS = 8
_LONGEST_HOST = 2000  # characters
_ENOUGH = 3  # sightings of a token


def add_variations(evidence: Evidence, names: Mapping[int, Sequence[str]]) -> None:
    """`names` has the tokens to look for, each with words that may be its text."""
    wanted = {token for token in names if len(evidence.sightings[token]) < _ENOUGH}
    states = {(leaf.token, leaf.state) for leaf in evidence.leaves() if leaf.token in names}
    hosts = _hosts(evidence, wanted)

    def keep(text: str) -> None:
        """If it parses, and shows something new."""
        leaves = evidence.watcher.watch(text)
        own = [leaf for leaf in leaves or () if leaf.token in names]
        openers = (s for s in own if s.text and s.state != s.context.state and not s.text.isalnum())
        if any(len(evidence.sightings[leaf.token or 0]) < _ENOUGH for leaf in own) or any(
            (s.token, s.state) not in states for s in openers
        ):
            evidence.add(leaves or [])
            states.update((leaf.token, leaf.state) for leaf in own)

    for opener, closer in _delimiters():
        for host in hosts:
            if _shows_a_token(evidence, host, opener + _PLAIN + closer):
                for body in (_PLAIN, *_BODIES):
                    keep(_with(host, opener + body + closer))
                break
    for token in sorted(wanted):
        for host, word in product(_expecting(evidence, token, 2), names[token]):
            # A name that closes what it opened must change in both places.
            if word and host.text.isalpha() and not evidence.sightings[token]:
                text = re.sub(rf"\b{host.text}\b", word.replace("\\", r"\\"), host.source)
                if any(leaf.token == token for leaf in evidence.watcher.watch(text) or ()):
                    keep(text)


def _delimiters() -> Iterator[tuple[str, str]]:
    yield from ((prefix + quote, quote) for prefix, quote in product(_PREFIXES, _QUOTES))
    yield from ((opener, mirrored(opener)) for opener in _OPENERS)
    yield from _PAIRS


def _with(host: Sighting, text: str) -> str:
    return host.source[: host.end - len(host.text)] + text + host.source[host.end :]


def _shows_a_token(evidence: Evidence, host: Sighting, text: str) -> bool:
    """Whether a text parses in a host's place, and the scanner reads some of it."""
    start = host.end - len(host.text)
    leaves = evidence.watcher.watch(_with(host, text)) or ()
    return any(
        s.token is not None and s.text and start < s.end <= start + len(text) for s in leaves
    )


def _hosts(evidence: Evidence, wanted: Iterable[int]) -> list[Sighting]:
    """Places for a literal: a number's, a name's, and those where a wanted token is expected."""
    numbers = _varied(leaf for leaf in _short_leaves(evidence) if leaf.text.isdigit())[:2]
    words = _varied(leaf for leaf in _short_leaves(evidence) if re.fullmatch(r"\w+", leaf.text))
    expecting = [host for token in sorted(wanted) for host in _expecting(evidence, token, 1)]
    return list(dict.fromkeys([*numbers, *expecting, *words]))[:_HOSTS]


def _expecting(evidence: Evidence, token: int, count: int) -> list[Sighting]:
    modes = {mode for mode, expected in evidence.scanner.expected.items() if token in expected}
    leaves = (s for s in _short_leaves(evidence) if s.context.mode in modes and s.text.isalnum())
    return _varied(leaves)[:count]


def _short_leaves(evidence: Evidence) -> Iterator[Sighting]:
    leaves = (leaf for leaf in evidence.leaves() if not leaf.is_extra and leaf.leaves)
    return (leaf for leaf in leaves if len(leaf.source) <= _LONGEST_HOST)


def _varied(leaves: Iterable[Sighting]) -> list[Sighting]:
    """The first of each kind, the commonest kinds first."""
    kinds: dict[object, list[Sighting]] = {}
    for leaf in leaves:
        kinds.setdefault((leaf.symbol, leaf.context.mode), []).append(leaf)
    return [group[0] for group in sorted(kinds.values(), key=len, reverse=True)]
