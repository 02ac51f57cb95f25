"""Where a command's result goes: standard output, or a file that is none of its inputs."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from tsgbnf.errors import FileError
from tsgbnf.files import write_atomically

F = TypeVar("F", bound=Callable[..., Any])


def output_option(command: F) -> F:
    """Add `-o`. It arrives as None for standard output."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, readable=False, allow_dash=True),
        callback=lambda _context, _option, name: None if name in (None, "-") else Path(name),
        help="Write here, not to standard output.",
    )(command)


def is_same_file(one: str | Path, other: str | Path) -> bool:
    """Through any link. A pipe or a terminal holds nothing to lose, and is no file."""
    return os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other)


def refuse_to_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and any(is_same_file(output, each) for each in inputs):
        cause = "--output names a file that this command reads, which would be lost"
        raise FileError(cause, place=str(output), remedy="write to another file")


def write_result(output: Path | None, text: str) -> None:
    if output is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(output, text)


def warn(line: str) -> None:
    click.echo(line, err=True)


def prepare_standard_output() -> None:
    """Make each write arrive whole, or raise an OSError."""
    if sys.stdout is None:  # closed: click would drop the text, and report success
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
    elif isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Under PYTHONUNBUFFERED, a write that fills the disk is cut short with no error.
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1, encoding, errors, closefd=False)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def abandon_unwritten_output() -> None:
    """Python flushes again at exit, and would complain of the same stream."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
