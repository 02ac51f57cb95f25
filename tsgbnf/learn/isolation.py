"""Run work in a child process, since a scanner is C code that can crash or never return."""

import ctypes
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from types import TracebackType
from typing import Any, TypeVar

from tsgbnf.errors import TsgbnfError

T = TypeVar("T")

PATIENCE = 10.0  # seconds for one call into the parser
_SHOWN = 120


class ScannerError(TsgbnfError):
    """A compiled parser hangs, crashes, or is not that of the grammar."""


class _Call(ctypes.Structure):
    """What the child is asking of the parser. The count is odd while it waits for the answer."""

    _fields_ = (
        ("count", ctypes.c_uint64),
        ("task", ctypes.c_char * 400),
        ("text", ctypes.c_char * (4 * _SHOWN)),
    )


class Watchdog:
    """The child's side: it wraps each call into the parser in `with watchdog.over(text)`."""

    def __init__(self, call: _Call | None = None, say: Callable[[str], object] = len) -> None:
        self._call = call or _Call()
        self._say = say

    def begin(self, task: str) -> None:
        self._call.task = task.encode(errors="replace")[: _Call.task.size]
        self._say(task)

    def over(self, text: str) -> "Watchdog":
        self._call.text = text[:_SHOWN].encode(errors="replace")
        return self

    def __enter__(self) -> None:
        self._call.count += 1

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._call.count += 1


def isolated(
    work: Callable[[Watchdog], T], parser: str, progress: Callable[[str], object] = len
) -> T:
    """The result of `work`, which must pickle, as must its result."""
    context = multiprocessing.get_context("spawn")
    call = context.RawValue(_Call)
    replies, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(work, call, sender), daemon=True)
    child.start()
    sender.close()
    count, since = 0, time.monotonic()
    try:
        while True:
            if replies.poll(0.1):
                kind, value = replies.recv()
                if kind == "error":
                    raise value
                if kind == "result":
                    result: T = value
                    return result
                progress(value)
            if call.count != count or count % 2 == 0:
                count, since = call.count, time.monotonic()
            elif time.monotonic() - since > PATIENCE:
                raise _failure(f"hangs (no answer in {PATIENCE:g} s)", call, parser)
    except EOFError:
        child.join()
        code = child.exitcode or 0
        if code > 0 and call.count % 2 == 0:
            raise RuntimeError("the learner failed: its traceback is above") from None
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        raise _failure(f"crashes ({how})", call, parser) from None
    finally:
        child.kill()
        child.join()
        replies.close()


def _failure(verb: str, call: _Call, parser: str) -> ScannerError:
    task, text = (field.decode(errors="replace") for field in (call.task, call.text))
    where = f", on the text {text!r}" if text else ""
    return ScannerError(
        f"the parser {verb} while {task or 'starting'}{where}",
        place=parser,
        remedy="mend its scanner, or run `tsgbnf init` without --learn and fill in the profile",
    )


def _serve(work: Callable[[Watchdog], Any], call: _Call, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    os.dup2(2, 1)  # what a scanner prints must not get into a profile on standard output
    try:
        sender.send(("result", work(Watchdog(call, lambda task: sender.send(("task", task))))))
    except TsgbnfError as error:
        sender.send(("error", error))
