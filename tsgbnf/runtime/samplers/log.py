"""A run's log: one JSON file, always whole, kept up to date while the run goes on."""

import dataclasses
import hashlib
import json
import re
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any

from tsgbnf.errors import FileError
from tsgbnf.files import write_atomically
from tsgbnf.runtime.samplers.results import Run
from tsgbnf.runtime.samplers.target import Attempt, finite_or_none

LOG_VERSION = 1

# Waiting this many times as long as the last write took keeps a long log from slowing its run.
_PATIENCE = 30
_MAX_QUIET_SECONDS = 10


class RunLog:
    def __init__(
        self, root: Path, gbnf: str, prompt_name: str | None, settings: dict[str, Any]
    ) -> None:
        prompt = settings["prompt"]
        # A run with no suffix keeps the folder that earlier releases gave it.
        task = [gbnf, prompt, settings["prefix"], *filter(None, [settings["suffix"]])]
        digest = hashlib.sha256(json.dumps(task).encode())
        folder = root / "-".join(
            [
                _slug(PurePath(settings["grammar"]).stem),
                _slug(prompt_name or prompt),
                digest.hexdigest()[:8],
                _slug(PurePath(settings["model"]).name.removesuffix(".gguf")),
            ]
        )
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot make the folder for the log: {error.strerror}",
                place=str(folder),
                remedy="give --log-dir a folder that you can write to",
            ) from None
        started = datetime.now(UTC)
        name = f"{settings['method']}-{started:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}.json"
        self.path = folder / name
        self._head = {
            "version": LOG_VERSION,
            "started": started.isoformat(timespec="seconds"),
            "grammar_sha256": hashlib.sha256(gbnf.encode()).hexdigest(),
            "settings": settings,
        }
        self._samples_saved = 0
        self._saved_at = self._save_cost = 0.0

    def update(self, run: Run) -> None:
        quiet = 0 if len(run.samples) > self._samples_saved else _MAX_QUIET_SECONDS
        if time.monotonic() - self._saved_at >= max(quiet, _PATIENCE * self._save_cost):
            self.save(run)

    def save(self, run: Run) -> None:
        began = time.process_time()
        record = self._head | {
            "stop_reason": run.stop_reason,
            "model_calls": run.model_calls,
            "model_seconds": run.model_seconds,
            "seconds": run.seconds,
            "log_theta": finite_or_none(run.log_theta),
            "samples": [dataclasses.asdict(sample) for sample in run.samples],
            "attempts": [_attempt_record(attempt) for attempt in run.attempts],
        }
        write_atomically(self.path, json.dumps(record, allow_nan=False) + "\n")
        self._samples_saved = len(run.samples)
        self._saved_at, self._save_cost = time.monotonic(), time.process_time() - began


def _attempt_record(attempt: Attempt) -> dict[str, Any]:
    return {
        "outcome": attempt.outcome,
        "token_ids": attempt.tokens,
        "logprob": attempt.logprob,
        "draw_logprob": attempt.draw_logprob,
        "acceptance_probability": attempt.acceptance_probability,
    }


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:40].rstrip("-") or "unnamed"
