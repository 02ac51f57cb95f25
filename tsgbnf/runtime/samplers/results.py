"""A run of a sampler: its results and its counters."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from tsgbnf.runtime.decode.blocks import Block
from tsgbnf.runtime.samplers.target import Attempt


class RunEnd(StrEnum):
    RUNNING = "running"
    DONE = "done"
    CAP = "cap"  # the cap on attempts came first
    EXHAUSTED = "exhausted"  # proven: no valid sequence has any probability
    INTERRUPTED = "interrupted"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Sample:
    text: str
    """The answer, with its prefix and suffix. Under a fenced grammar, the code alone."""
    token_ids: tuple[int, ...]
    """Stop token included."""
    logprob: float
    """The model's own, of those ids: before the mask, temperature, top-k and top-p."""
    reply: str
    """The whole text, with any thinking, prose and fences."""
    thinking: str | None = None
    blocks: tuple[Block, ...] = ()


@dataclass(slots=True)
class Run:
    samples: list[Sample] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    """Every generation in order, the proposals of chains included."""
    accepted: int = 0
    stop_reason: RunEnd = RunEnd.RUNNING
    model_calls: int = 0
    model_seconds: float = 0.0
    seconds: float = 0.0
    log_theta: float | None = None
    """For the rejection methods: the log of the probability not yet proven invalid."""
    log_path: Path | None = None

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / len(self.attempts) if self.attempts else 0.0
