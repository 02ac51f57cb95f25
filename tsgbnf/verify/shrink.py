"""Making a counter-example small, by deleting from it while it stays one."""

import re
from collections.abc import Callable, Iterator

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_PIECE = re.compile(r"\w+|[ \t]+|.", re.DOTALL)
_CHARACTER = re.compile(r".", re.DOTALL)
_CLOSERS = {")": "(", "]": "[", "}": "{", "end": "do"}
_LONGEST_WINDOW = 12
_SHORT = 160

# Replace text[start:end].
_Change = tuple[int, int, str]


class _Search:
    def __init__(self, text: str, holds: Callable[[str], bool], tries: int) -> None:
        self.text = text
        self.tries = tries
        self._holds = holds
        self._seen: set[int] = set()

    def attempt(self, text: str) -> bool:
        if self.tries <= 0 or len(text) >= len(self.text) or hash(text) in self._seen:
            return False
        self._seen.add(hash(text))
        self.tries -= 1
        if self._holds(text):
            self.text = text
        return self.text is text

    def delete_runs(self, unit: re.Pattern[str], longest: int, stand_in: str = "") -> None:
        """From the end backwards, drop the longest run of units that can go."""
        cuts = [match.start() for match in unit.finditer(self.text)] + [len(self.text)]
        end = len(cuts) - 1
        while end > 0 and self.tries > 0:
            head, tail = self.text, self.text[cuts[end] :]
            for start in range(max(0, end - longest), end):
                if self.attempt(head[: cuts[start]] + stand_in + tail):
                    end = start
                    break
            else:
                end -= 1

    def delete_halves(self, unit: re.Pattern[str], smallest: int) -> None:
        """Delta debugging: drop ever smaller parts."""
        units = unit.findall(self.text)
        size = (len(units) + 1) // 2
        while size >= smallest and self.tries > 0:
            for start in reversed(range(0, len(units), size)):
                if self.attempt("".join(units[:start] + units[start + size :])):
                    del units[start : start + size]
            size //= 2

    def delete_spans(self, find: Callable[[str], Iterator[_Change]]) -> None:
        """Try changes from the end backwards, an outer one before those inside it."""
        intact = len(self.text)
        for start, end, new in sorted(find(self.text), key=lambda c: (-c[1], c[0], len(c[2]))):
            if end <= intact and self.attempt(self.text[:start] + new + self.text[end:]):
                intact = start


def _blocks(text: str) -> Iterator[_Change]:
    """Each line with the deeper lines under it, and with the line that closes them."""
    lines = [line for line in _LINE.finditer(text) if line[0].strip()]
    opened: list[tuple[int, int]] = []
    for line in lines:
        indent = len(line[0]) - len(line[0].lstrip())
        while opened and opened[-1][0] >= indent:
            depth, start = opened.pop()
            yield start, line.start(), ""
            if depth == indent and line[0].lstrip().startswith(tuple(_CLOSERS)):
                yield start, line.end(), ""
        opened.append((indent, line.start()))
    yield from ((start, len(text), "") for _, start in opened)


def _groups(text: str) -> Iterator[_Change]:
    """Bracketed spans: dropped, emptied, filled with one name, or replaced by what they hold."""
    opened: list[tuple[re.Match[str], list[str]]] = []
    for piece in _PIECE.finditer(text):
        if piece[0] in _CLOSERS.values():
            opened.append((piece, []))
        elif opened and _CLOSERS.get(piece[0]) == opened[-1][0][0]:
            opener, inner = opened.pop()
            inside = text[opener.end() : piece.start()]
            if opened:
                opened[-1][1].append(text[opener.start() : piece.end()])
            for new in ("", "a", inside, *inner):
                yield opener.start(), piece.end(), new
            for new in ("", "a"):
                yield opener.end(), piece.start(), new


def _ends(text: str) -> Iterator[_Change]:
    """Everything before or after a point where a statement may end."""
    for mark in re.finditer(r"[;}\n]", text):
        yield 0, mark.end(), ""
        yield mark.end(), len(text), ""


def shrink(text: str, holds: Callable[[str], bool], tries: int) -> str:
    """A shorter text of which `holds` is still true, asking it at most `tries` times."""
    search = _Search(text, holds, tries)
    while search.tries > 0:
        before = search.text
        search.delete_spans(_blocks)
        search.delete_spans(_groups)
        search.delete_spans(_ends)
        if len(search.text) > _SHORT:
            search.delete_halves(_LINE, 1)
            search.delete_halves(_PIECE, 2)
        if len(search.text) < len(before) * 0.8:
            continue  # the cheap passes still pay
        search.delete_runs(_PIECE, _LONGEST_WINDOW)
        search.delete_runs(_PIECE, _LONGEST_WINDOW // 2, "a")
        if search.text == before:
            break
    search.delete_runs(_CHARACTER, 2)
    return search.text
