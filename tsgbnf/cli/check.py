"""`tsgbnf check`: say whether a grammar accepts each file."""

import os
from pathlib import Path

import click

from tsgbnf.cli import EXIT_FAILED
from tsgbnf.cli.output import warn
from tsgbnf.errors import FileError, LimitError
from tsgbnf.files import read_text
from tsgbnf.gbnf.llama.stacks import DEFAULT_LIMIT, StackCounter, Trace
from tsgbnf.gbnf.positions import Lines
from tsgbnf.runtime.parsing.recognizer import Recognizer, Verdict
from tsgbnf.sources import load_gbnf


@click.command("check")
@click.argument("grammar", type=click.Path(path_type=Path))
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--stacks", is_flag=True, help="Add llama.cpp's live stack counts.")
@click.pass_context
def command(ctx: click.Context, grammar: Path, files: tuple[Path, ...], stacks: bool) -> None:
    """Say whether the grammar file GRAMMAR accepts each of FILES.

    Each is accepted, a valid prefix, or rejected. The exit status is 0 if all are accepted, 1 if
    some are not, and 2 if the grammar or a file could not be read.
    """
    is_convertible = os.path.isfile(grammar)  # a pipe holds GBNF
    gbnf = load_gbnf(grammar, say=warn) if is_convertible else read_text(grammar)
    recognizer = Recognizer(gbnf, name=str(grammar))
    counter = StackCounter(gbnf, str(grammar)) if stacks else None
    status = 0
    for path in files:
        try:
            text = read_text(path)
        except (FileError, LimitError) as error:
            click.echo(f"error: {error}", err=True)
            status = EXIT_FAILED
            continue
        verdict = recognizer.check(text)
        click.echo(f"{click.format_filename(path)}: {verdict}")
        if hint := _line_ending_hint(recognizer, text, verdict):
            click.echo(f"  help: {hint}")
        if counter:
            click.echo(f"  stacks: {_describe(counter.trace(text), text)}")
        status = max(status, 0 if verdict.accepted else 1)
    ctx.exit(status)


def _line_ending_hint(recognizer: Recognizer, text: str, verdict: Verdict) -> str:
    if verdict.accepted:
        return ""
    if "\r" in text and recognizer.accepts(text.replace("\r\n", "\n").replace("\r", "\n")):
        return "the file has CRLF or CR line endings, and would be accepted with LF"
    if text.endswith("\n") and recognizer.accepts(text[:-1].removesuffix("\r")):
        return "the file would be accepted without its final newline"
    if not verdict.found and not text.endswith("\n") and recognizer.accepts(text + "\n"):
        return "the file would be accepted with a final newline"
    return ""


def _describe(trace: Trace, text: str) -> str:
    offset = len(trace.counts) if trace.overflowed else trace.counts.index(trace.peak)
    line, column = Lines(text).position(offset)
    if trace.overflowed:
        return f"over {DEFAULT_LIMIT} at {line}:{column}, where counting stopped"
    return f"mean {trace.mean:.1f}, peak {trace.peak} at {line}:{column}"
