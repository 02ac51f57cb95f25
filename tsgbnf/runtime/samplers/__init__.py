"""Samplers that keep the model's distribution on a grammar's sentences."""

import dataclasses
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tsgbnf.gbnf.printer import print_grammar
from tsgbnf.runtime.constraint import Constraint
from tsgbnf.runtime.decode.checking import Checker, Inspector
from tsgbnf.runtime.decode.decoding import DEFAULT_MAX_TOKENS, Decoding, require
from tsgbnf.runtime.decode.prompts import prepare
from tsgbnf.runtime.decode.replies import Frame
from tsgbnf.runtime.errors import SettingError
from tsgbnf.runtime.models.protocol import LanguageModel
from tsgbnf.runtime.samplers.chains import CUT_WEIGHTS, Chain
from tsgbnf.runtime.samplers.log import RunLog
from tsgbnf.runtime.samplers.rejection import RULES, Rejection
from tsgbnf.runtime.samplers.results import Run, RunEnd, Sample
from tsgbnf.runtime.samplers.target import Attempt, Outcome, Target

METHODS = ("gcd", *RULES, *CUT_WEIGHTS)
DEFAULT_STEPS = 10
DEFAULT_MAX_ATTEMPTS = 2000

# Each attempt, with the tokens and log-probability of the sample that it finished, if any.
_Progress = Iterator[tuple[Attempt, tuple[tuple[int, ...], float] | None]]


def sample(
    model: LanguageModel,
    constraint: Constraint,
    prompt: str,
    *,
    method: str = "cars",
    samples: int = 1,
    steps: int | None = None,
    max_attempts: int | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    seed: int | None = None,
    raw: bool = False,
    prefix: str = "",
    suffix: str = "",
    think: bool = True,
    log_dir: str | os.PathLike[str] | None = None,
    prompt_name: str | None = None,
    on_sample: Callable[[Sample], object] | None = None,
    on_attempt: Callable[[Run], object] | None = None,
    checker: Checker | None = None,
) -> Run:
    """Draw sentences of the grammar. There may be fewer than asked for: see `stop_reason`.

    `steps` is the number of proposals in a chain; for the other methods it is the cap on attempts.
    """
    steps, max_attempts = settle_counts(method, samples, steps, max_attempts)
    decoding = Decoding(max_tokens, temperature, top_k, top_p)
    require(temperature > 0, "a sampler's temperature", temperature, "more than 0, or `generate`")
    seed = secrets.randbits(32) if seed is None else seed
    require(seed >= 0, "seed", seed, "0 or more")
    model, frame, prompt_ids, _ = prepare(
        model, constraint, prompt, raw, prefix, suffix, think, max_tokens
    )
    target = Target(model, prompt_ids, frame.matcher(), decoding, _passing(checker, frame))
    run, log = Run(), None
    if log_dir is not None:
        settings = dataclasses.asdict(decoding) | {
            "method": method,
            "samples": samples,
            "steps": steps,
            "max_attempts": max_attempts,
            "seed": seed,
            "model": model.name,
            "grammar": constraint.name,
            "prompt": prompt,
            "raw": raw,
            "prefix": prefix,
            "suffix": suffix,
            "think": think,
        }
        settings |= {} if checker is None else {"checker": True}
        log = RunLog(Path(log_dir), print_grammar(constraint.grammar), prompt_name, settings)
        run.log_path = log.path
        log.save(run)

    rng = np.random.default_rng(seed)
    if method in RULES:
        progress = _reject(run, target, method, max_attempts, rng)
    else:
        progress = _walk(target, method, steps, max_attempts, rng)
    began = time.perf_counter()

    def count() -> None:
        run.model_calls, run.model_seconds = target.model_calls, target.model_seconds
        run.seconds = time.perf_counter() - began

    try:
        for attempt, finished in progress:
            run.attempts.append(attempt)
            run.accepted += attempt.outcome is Outcome.ACCEPTED
            if finished:
                run.samples.append(Sample(**frame.read(finished[0]), logprob=finished[1]))
            count()
            if log:
                log.update(run)
            if finished and on_sample:
                on_sample(run.samples[-1])
            if on_attempt:
                on_attempt(run)
            if len(run.samples) == samples:
                run.stop_reason = RunEnd.DONE
                break
        else:
            run.stop_reason = RunEnd.EXHAUSTED if run.log_theta == -np.inf else RunEnd.CAP
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt | SystemExit | BrokenPipeError)
        run.stop_reason = RunEnd.INTERRUPTED if interrupted else RunEnd.FAILED
        raise
    finally:
        count()
        if log:
            log.save(run)
    return run


def _passing(checker: Checker | None, frame: Frame) -> Callable[[tuple[int, ...]], bool]:
    """Only whole texts are ruled out: a blamed place is a guess, and would bias the samples."""
    if checker is None:
        return lambda tokens: True
    inspector = Inspector(checker, frame.constraint.grammar)

    def passes(tokens: tuple[int, ...]) -> bool:
        read = frame.read(tokens)
        return inspector.check(read["reply"], read["text"], read["blocks"]) is None

    return passes


def settle_counts(
    method: str, samples: int, steps: int | None, max_attempts: int | None
) -> tuple[int, int]:
    """The proposals in a chain, and the cap on attempts."""
    require(method in METHODS, "method", method, "one of " + ", ".join(METHODS))
    require(samples >= 1, "samples", samples, "1 or more")
    if method in CUT_WEIGHTS:
        steps = DEFAULT_STEPS if steps is None else steps
        require(steps >= 0, "steps", steps, "0 or more")
    elif steps is not None and max_attempts is not None:
        raise SettingError(
            f"for {method}, steps and max_attempts are the same cap", remedy="give one of them"
        )
    else:
        steps, max_attempts = 0, max_attempts if steps is None else steps
    max_attempts = DEFAULT_MAX_ATTEMPTS if max_attempts is None else max_attempts
    require(max_attempts >= 1, "the cap on attempts", max_attempts, "1 or more")
    return steps, max_attempts


def _reject(
    run: Run, target: Target, method: str, max_attempts: int, rng: np.random.Generator
) -> _Progress:
    sampler = Rejection(target, RULES[method], rng)
    run.log_theta = sampler.root.log_theta
    for _ in range(max_attempts):
        if sampler.is_exhausted:
            return
        attempt = sampler.attempt()
        run.log_theta = sampler.root.log_theta
        accepted = attempt.outcome is Outcome.ACCEPTED
        yield attempt, (attempt.tokens, attempt.logprob) if accepted else None


def _walk(
    target: Target, method: str, steps: int, max_attempts: int, rng: np.random.Generator
) -> _Progress:
    """gcd is a chain of no steps. The cap counts the draws that try to begin a chain."""
    chain = Chain(target, CUT_WEIGHTS.get(method, CUT_WEIGHTS["restart"]), rng)
    for _ in range(max_attempts):
        attempt = chain.begin()
        if attempt.outcome is not Outcome.ACCEPTED:
            yield attempt, None
            continue
        for _ in range(steps):
            yield attempt, None
            attempt = chain.move()
        yield attempt, (chain.state.tokens, chain.state.totals.logprob)
