"""What a stack of frames can read, and how it can end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import networkx as nx

from tsgbnf.compiler.ir.frames import Frame
from tsgbnf.compiler.ir.masks import EMPTY, EVERY, LetterMask, union
from tsgbnf.compiler.ir.tree import origin
from tsgbnf.errors import GrammarError
from tsgbnf.graphs import invert, solve

Stack: TypeAlias = tuple[int, ...]  # top first
Parses: TypeAlias = frozenset[Stack]
Moves: TypeAlias = list[tuple[LetterMask, Stack]]


@dataclass(frozen=True, eq=False)
class Cycle:
    """Boxes that call one another outside any span, as a statement with an optional `else` does."""

    returns: Stack  # the frames that those calls return to, and that nothing else does
    size: int  # in frames


def _mark_recursive_calls(given: Sequence[Frame]) -> tuple[list[Frame], dict[int, Cycle]]:
    """Frames in which each call inside a cycle has a return frame of its own, and its cycle."""
    frames = [replace(frame, calls=list(frame.calls)) for frame in given]
    graph: nx.DiGraph[int] = nx.DiGraph()
    for number, frame in enumerate(frames):
        callees = [callee for callee, _ in frame.calls if not frames[callee].closer]
        graph.add_edges_from((number, to) for to in (*frame.successors(), *callees))
    cycles: dict[int, Cycle] = {}
    for members in nx.strongly_connected_components(graph):
        clones: dict[int, int] = {}
        for number in sorted(members):
            for index, (callee, to) in enumerate(frames[number].calls):
                if callee in members and not frames[callee].closer and frames[to].successors():
                    if clones.setdefault(to, len(frames)) == len(frames):
                        frames.append(replace(frames[to]))  # shares the lists, so it sees this edit
                    frames[number].calls[index] = (callee, clones[to])
        cycle = Cycle(tuple(clones.values()), len(members))
        cycles.update(dict.fromkeys(cycle.returns, cycle))
    return frames, cycles


class Stacks:
    def __init__(self, frames: Sequence[Frame]) -> None:
        self.frames, self.cycles = _mark_recursive_calls(frames)
        frames = self.frames
        self._moves: dict[Stack, tuple[Moves, LetterMask]] = {(): ([], EVERY)}
        self._loops: dict[frozenset[int], int] = {}
        self.looped: dict[int, frozenset[int]] = {}  # the frames that each loop frame repeats
        self.first = cache(self._first)
        self.open_brackets = cache(self._open_brackets)
        self.ending = cache(self._ending)
        self.core = cache(self._core)
        self.recursion = cache(self._recursion)
        numbers = range(len(frames))
        exits = [self.exit((number,)) for number in numbers]
        # The frames inside which each frame's box may end.
        inner = [
            [*frame.successors(), *(callee for callee, to in frame.calls if exits[to])]
            for frame in frames
        ]

        def spread(own: list[LetterMask]) -> list[LetterMask]:
            values = list(own)
            solve(values, invert(inner), lambda n: own[n] | union(values[to] for to in inner[n]))
            return values

        self._continuations = spread([self.first((n,)) if exits[n] else EMPTY for n in numbers])
        self._guarded = spread([exit and ~exit for exit in exits])
        self._last = spread([union(m for m, to in frame.steps if exits[to]) for frame in frames])

    def moves(self, stack: Stack) -> Moves:
        return self._expand(stack)[0]

    def exit(self, stack: Stack) -> LetterMask:
        """The letters before which the stack may be done."""
        return self._expand(stack)[1]

    def _first(self, stack: Stack) -> LetterMask:
        return union(mask for mask, _ in self.moves(stack))

    def _open_brackets(self, stack: Stack) -> int:
        return sum(bool(self.frames[frame].closer) for frame in stack[:-1])

    def _recursion(self, stack: Stack) -> int:
        """How often the most frequent box recurs."""
        boxes = [self.frames[frame].box for frame in stack]
        return max(map(boxes.count, boxes), default=1) - 1

    def _core(self, stack: Stack) -> Stack:
        """The top, and the frames under it that are not optional."""
        return *stack[:1], *(frame for frame in stack[1:] if not self.frames[frame].final)

    def depth(self, parses: Parses) -> int:
        """How many brackets are open whose outcome a state must remember."""
        return max(map(self.open_brackets, parses))

    def only_counts(self, parses: Parses) -> bool:
        """Whether there is one parse, held back only by a count such as that of open `if`s."""
        if len(parses) > 1 or len(stack := min(parses)) < 2 or self.open_brackets(stack):
            return False
        cycle = self.cycles.get(min(self.looped.get(stack[1], stack[1:2])))
        return cycle is not None and all(self.frames[frame].final for frame in cycle.returns)

    def name(self, parses: Parses) -> str:
        return min((origin(self.frames[stack[0]].box) for stack in parses if stack), default="")

    def _ending(self, stack: Stack) -> tuple[LetterMask, LetterMask, LetterMask]:
        """The letters that may continue it from a possible end, those that may be its last, and
        those before which a look-ahead may forbid it to end."""
        continuations = last = guarded = LetterMask()
        for frame in reversed(stack):
            continuations |= self._continuations[frame]
            last |= self._last[frame]
            guarded |= self._guarded[frame]
            if not self.exit((frame,)):
                break
        return continuations, last, guarded

    def loop_over(self, frames: Stack) -> int:
        """A frame that matches any run of the given ones."""
        members = frozenset(m for frame in frames for m in self.looped.get(frame, (frame,)))
        if members not in self._loops:
            loop = self._loops[members] = len(self.frames)
            self.looped[loop] = members
            calls = [(member, loop) for member in sorted(members)]
            self.frames.append(Frame(self.frames[min(members)].box, True, calls=calls))
            inner = union(self._continuations[member] for member in members)
            self._continuations.append(self.first((loop,)) | inner)
            self._guarded.append(union(self._guarded[member] for member in members))
            self._last.append(union(self._last[member] for member in members))
        return self._loops[members]

    def _expand(self, stack: Stack) -> tuple[Moves, LetterMask]:
        if stack not in self._moves:
            self._moves[stack] = self._close(stack[0]) if len(stack) == 1 else self._join(stack)
        return self._moves[stack]

    def _join(self, stack: Stack) -> tuple[Moves, LetterMask]:
        moves: Moves = []
        allowed = EVERY
        for index, frame in enumerate(stack, 1):
            own, exit = self._expand((frame,))
            rest = stack[index:]
            moves += [(mask & allowed, pushed + rest) for mask, pushed in own if mask & allowed]
            if not (allowed := allowed & exit):
                break
        return moves, allowed

    def _close(self, start: int) -> tuple[Moves, LetterMask]:
        moves: Moves = []
        seen: dict[Stack, LetterMask] = {}
        pending: Moves = [(EVERY, (start,))]
        while pending:
            allowed, stack = pending.pop()
            if not (allowed := allowed & ~seen.get(stack, EMPTY)):
                continue
            seen[stack] = seen.get(stack, EMPTY) | allowed
            if not stack:
                continue
            frame, rest = self.frames[stack[0]], stack[1:]
            if len(stack) > len(self.frames):
                raise GrammarError(
                    f"rule `{origin(frame.box)}` can start with itself behind a look-ahead",
                    remedy="move the look-ahead out of the rule, to where it is used",
                )
            for mask, to in frame.steps:
                if mask & allowed:
                    moves.append((mask & allowed, self._push(to, rest)))
            pending += [(allowed, (callee, *self._push(to, rest))) for callee, to in frame.calls]
            pending += [(allowed & mask, self._push(to, rest)) for mask, to in frame.guards]
            if frame.final:
                pending.append((allowed, rest))
        return moves, seen.get((), EMPTY)

    def _push(self, number: int, rest: Stack) -> Stack:
        frame = self.frames[number]
        is_done = frame.final and not (frame.steps or frame.calls or frame.guards)
        return rest if is_done else (number, *rest)
