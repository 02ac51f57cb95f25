"""A language's own parser as a judge, in another process."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tsgbnf.verify.failures import JudgeError

TIMEOUT_SECONDS = 60
_PROGRAMS = Path(__file__).with_name("oracles")
_CANNOT_RUN = (126, 127)  # a shell's exit codes

STANDARD_LIBRARY = ("json", "python", "python3.11", "sqlite", "toml")
# An older Python, or the SQLite that comes with it, refuses much that the profile writes.
_NEWEST_PYTHON = (sys.version_info < (3, 14) and shutil.which("python3.14")) or sys.executable
BUILTIN = {
    "bash": ("bash", "-n", "{}"),
    **{name: (sys.executable, "-I", f"{_PROGRAMS}/syntax_clang.py", name) for name in ("c", "cpp")},
    "elixir": ("elixir", "--erl", "+S 1 +sbwt none +sbwtdio none", f"{_PROGRAMS}/syntax.exs"),
    "go": ("go", "run", f"{_PROGRAMS}/syntax.go"),
    "html": (sys.executable, "-I", f"{_PROGRAMS}/markup.py"),
    "java": ("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"{_PROGRAMS}/Syntax.java"),
    "javascript": ("node", "--experimental-vm-modules", f"{_PROGRAMS}/syntax.cjs"),
    "lua": ("lua5.5" if shutil.which("lua5.5") else "lua5.4", f"{_PROGRAMS}/syntax.lua"),
    **{
        name: (sys.executable, "-I", f"{_PROGRAMS}/standard_library.py", name)
        for name in (*STANDARD_LIBRARY, "yaml")
    },
    **{name: ("node", f"{_PROGRAMS}/packages.cjs", name) for name in ("css", "tsx", "typescript")},
    **{
        name: (_NEWEST_PYTHON, "-I", f"{_PROGRAMS}/standard_library.py", name)
        for name in ("python", "sqlite")
    },
    **{
        name: (sys.executable, "-I", f"{_PROGRAMS}/toolchains.py", name)
        for name in ("c-sharp", "kotlin")
    },
    "mysql": (sys.executable, "-I", f"{_PROGRAMS}/databases.py", "mysql"),
    "php": ("php", "-n", "-d", "short_open_tag=0", "-d", "error_reporting=85", "-l", "{}"),
    "postgres": (sys.executable, "-I", f"{_PROGRAMS}/databases.py", "postgres"),
    "ruby": ("ruby", "--disable-gems", "-W0", "-c", "{}"),
    "rust": ("rustc", "-Zparse-crate-root-only", "--edition=2024", "--error-format=short", "{}"),
    "zig": ("zig", "fmt", "--color", "off", "{}"),
}
_ONCE_FOR_EACH_TEXT = ("bash", "php", "ruby", "rust", "zig")
_ENVIRONMENT = {"rust": (("RUSTC_BOOTSTRAP", "1"),)}  # a stable rustc then takes `-Z`


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: tuple[str, ...]
    batch: bool
    environment: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def parse(line: str, *, batch: bool) -> Command:
        """Split a command line as a shell would. No shell runs it."""
        try:
            arguments = tuple(shlex.split(line))
        except ValueError as error:
            raise JudgeError(
                f"cannot read the oracle's command: {error}", remedy="check its quotes"
            ) from None
        if not arguments:
            raise JudgeError("the oracle's command is empty", remedy="name a program to run")
        return Command(Path(arguments[0]).name, arguments, batch)

    @staticmethod
    def builtin(language: str) -> Command:
        if language not in BUILTIN:
            raise JudgeError(
                f"there is no built-in oracle for {language!r}",
                remedy=f"there are {', '.join(sorted(BUILTIN))}; or give a command to --oracle",
            )
        batch, environment = language not in _ONCE_FOR_EACH_TEXT, _ENVIRONMENT.get(language, ())
        return Command(f"builtin:{language}", BUILTIN[language], batch, environment)


class Oracle:
    """Runs a command on each text, or in a batch keeps one process and sends it a path a line."""

    def __init__(self, command: Command, scratch: Path, suffix: str) -> None:
        self.name = command.name
        self.is_quick = command.batch
        self.causes_are_steady = True
        self._command = command
        self._file = scratch / f"Text{suffix}"
        self._log = scratch / "output"
        self._process: subprocess.Popen[bytes] | None = None

    def fault(self, text: str) -> str | None:
        """Why the text is refused, without the details that tell one instance from another."""
        self._file.write_bytes(text.encode())
        message = self._ask() if self._command.batch else self._run()
        if message is None:
            return None
        return _generalise(message.replace(str(self._file), "FILE"))[:120] or "refused"

    def close(self) -> None:
        """End the process with its children, such as the program that `go run` starts."""
        if process := self._process:
            self._process = None
            _kill(process)
            process.communicate()

    def _run(self) -> str | None:
        arguments = [part.replace("{}", str(self._file)) for part in self._command.arguments]
        if arguments == list(self._command.arguments):
            arguments.append(str(self._file))
        with self._file.open("rb") as text:
            process = self._start(arguments, text.fileno(), None)
        with self._deadline(process):
            code = process.wait()
        if code < 0 or code in _CANNOT_RUN:
            raise self._failure(f"ended with status {code}")
        self._process = None
        return self._telling_line() if code else None

    def _ask(self) -> str | None:
        process = self._process or self._start(
            self._command.arguments, subprocess.PIPE, subprocess.PIPE
        )
        assert process.stdin and process.stdout
        with self._deadline(process), contextlib.suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), os.fsencode(self._file) + b"\n")
            if answer := process.stdout.readline():
                message = answer.decode(errors="replace").strip()
                return None if message == "ok" else message
        raise self._failure("stopped without an answer")

    def _start(
        self, arguments: Sequence[str], stdin: int, stdout: int | None
    ) -> subprocess.Popen[bytes]:
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    arguments,
                    stdin=stdin,
                    stdout=stdout or log,
                    stderr=log,
                    process_group=0,
                    env=os.environ | dict(self._command.environment),
                )
        except OSError as error:
            raise JudgeError(
                f"cannot run the oracle {arguments[0]!r}: {error.strerror}",
                remedy="install it, or check that it is on the PATH",
            ) from None
        return self._process

    @contextlib.contextmanager
    def _deadline(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _kill(process)

        timer = threading.Timer(TIMEOUT_SECONDS, expire)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
        if expired.is_set():
            raise self._failure(f"gave no answer in {TIMEOUT_SECONDS} s")

    def _telling_line(self) -> str:
        """The last line that speaks of an error, as in a traceback, or else the first."""
        lines = self._log.read_text(errors="replace").strip().splitlines() or [""]
        return next((line for line in reversed(lines) if "Error:" in line), lines[0]).strip()

    def _failure(self, what: str) -> JudgeError:
        return JudgeError(
            f"the oracle {self.name} {what}: {self._telling_line() or 'it printed nothing'}",
            remedy=f"try it by hand: {shlex.join(self._command.arguments)}",
        )


def _generalise(message: str) -> str:
    """Hide numbers, quoted names and what was found instead, so that like errors are equal."""

    def hide(word: re.Match[str]) -> str:
        is_keyword = re.fullmatch("[a-z]{2,}|[A-Z]{2,}", word[0])
        return word[0] if is_keyword else "X"

    message = re.sub(r"\b\d+\b", "N", message.partition(", found ")[0])
    return re.sub(r"""(?<=['"])[\w$]+(?=['"])|(?<=: )[\w$]+$""", hide, message)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def open_oracle(command: Command, suffix: str = "") -> Iterator[Oracle]:
    """`suffix` ends the name of the file that the oracle is given."""
    with (
        tempfile.TemporaryDirectory(prefix="tsgbnf-") as scratch,
        contextlib.closing(Oracle(command, Path(scratch), suffix)) as oracle,
    ):
        yield oracle
