"""Summaries as plain data, in records named by their content. Each is decoded on first use."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tsgbnf.gbnf.parser import collector_paused
from tsgbnf.runtime.masking.frontiers import Frontier
from tsgbnf.runtime.masking.summaries import Summaries
from tsgbnf.runtime.masking.summary import Summary
from tsgbnf.runtime.masking.token_sets import Bits
from tsgbnf.runtime.parsing.byte_rules import Rules
from tsgbnf.runtime.parsing.items import END, Corner, Item

Records: TypeAlias = dict[str, bytes | memoryview]
_Walk: TypeAlias = Callable[[Frontier, Item], Summary]

_NAME_LENGTH = 24
_RUNTIME = Path(__file__).parents[1]
_SOURCES = ("masking/*.py", "parsing/*.py", "tokens/trie.py")


def key_of(rules: Rules, texts: Sequence[bytes]) -> str:
    """A hash of all that summaries depend on, the code that makes them included."""
    digest = hashlib.sha256(repr((list(rules.terminals), rules.bodies)).encode())
    digest.update(np.fromiter(map(len, texts), np.int32).tobytes() + b"".join(texts))
    for path in sorted(path for pattern in _SOURCES for path in _RUNTIME.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def pack(records: Records) -> bytes:
    """As NumPy's zip of arrays, which has a checksum. Records keep their alignment to 4 bytes."""
    file = io.BytesIO()
    np.savez(
        file,
        names=np.frombuffer(" ".join(records).encode(), np.uint8),
        ends=np.cumsum([0, *map(len, records.values())]),
        data=np.frombuffer(b"".join(records.values()), np.uint8),
    )
    return file.getvalue()


@collector_paused()
def unpack(packed: bytes) -> Records:
    with np.load(io.BytesIO(packed), allow_pickle=False) as file:
        names, data = file["names"].tobytes().decode().split(), file["data"].data
        parts = [data[start:end] for start, end in pairwise(file["ends"].tolist())]
    return dict(zip(names, parts, strict=True))


class _Stored(Summary):
    """Its exits are read when they are needed, and its groups found by walking it after all."""

    __slots__ = ("exit_names", "key", "leaving_names", "snapshot")

    def __init__(self, snapshot: Snapshot, key: tuple[Frontier, Item], record: Any) -> None:
        self.snapshot, self.key, self.leaving = snapshot, key, {}
        ids, bits, self.exit_names, self.exit_first, self.leaving_names = record[:5]
        self.worst, self.is_rough = record[5:]
        self.ids = bytes(snapshot.records[ids]) if ids else b""
        self.bits = tuple(map(snapshot.bits, bits))
        self.has_tokens = bool(ids or bits)

    def __getattr__(self, name: str) -> Any:
        if name == "exits":
            self.exits = tuple(map(self.snapshot.frontier, self.exit_names))
        elif name in ("groups", "targets"):
            walked = self.snapshot.walk_again(*self.key)
            self.groups, self.targets = walked.groups, walked.targets
        return object.__getattribute__(self, name)

    def known_leaving(self, letters: int) -> Frontier | None:
        name = self.leaving_names.get(f"{letters:x}")
        return name and self.snapshot.frontier(name)


class Snapshot:
    def __init__(self, records: Records, summaries: Summaries, walk_again: _Walk) -> None:
        self.walk_again = walk_again
        self.records = records
        self.summaries = summaries
        self._frontiers: dict[str, Frontier] = {}
        self._names: dict[Frontier | Item, str] = {END: "end"}
        self._bits: dict[str, Bits] = {}

    def find(self, frontier: Frontier, item: Item) -> Summary | None:
        record = self.records.get(self._name(frontier, item))
        return _Stored(self, (frontier, item), json.loads(bytes(record))) if record else None

    def frontier(self, name: str) -> Frontier:
        if (frontier := self._frontiers.get(name)) is None:
            nodes = bytes(self.records[name])
            frontier = self._frontiers[name] = self.summaries.frontiers.intern(nodes)
            self._names[frontier] = name
        return frontier

    def bits(self, name: str) -> Bits:
        if name not in self._bits:
            self._bits[name] = np.frombuffer(self.records[name], "<i4")
        return self._bits[name]

    @collector_paused()
    def changes(self, worst_of: Callable[[Summary], float]) -> Records:
        """The records that are missing or out of date."""
        new: Records = {}

        def keep(data: bytes) -> str:
            if (name := _digest(data)) not in self.records:
                new[name] = data + bytes(-len(data) % 4)
            return name

        @cache
        def keep_frontier(frontier: Frontier) -> str:
            return keep(frontier.nodes)

        for key, each in list(self.summaries.known.items()):
            if not (name := self._name(*key)):
                continue
            leaving = {f"{letters:x}": rests for letters, rests in each.leaving.items()}
            if name in self.records:
                record = json.loads(bytes(self.records[name]))
                if leaving.keys() <= record[4].keys():
                    continue
            else:
                record = [
                    keep(each.ids) if each.ids else None,
                    [keep(bits.tobytes()) for bits in each.bits],
                    list(map(keep_frontier, each.exits)),
                    each.exit_first,
                    {},
                    worst_of(each) if each.has_tokens else 0,
                    each.is_rough,
                ]
            record[4] |= {letters: keep_frontier(rests) for letters, rests in leaving.items()}
            text = json.dumps(record, separators=(",", ":")).encode()
            new[name] = text + b" " * (-len(text) % 4)
        return new

    def _name(self, frontier: Frontier, item: Item) -> str:
        """Empty for the items of left recursion, which depend on the order of meeting them."""
        names, chain = self._names, []
        top = item
        while item not in names:
            if item.rest is None or isinstance(item.symbol, Corner):
                return ""
            chain.append(item)
            item = item.rest
        for link in reversed(chain):
            names[link] = _digest(f"{link.symbol!r} {names[item]}".encode())
            item = link
        if frontier not in names:
            names[frontier] = _digest(frontier.nodes)
        return names[frontier][:16] + names[top][:16]


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:_NAME_LENGTH]
