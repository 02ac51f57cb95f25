"""The command line. Its modules parse arguments and print, nothing else."""

import contextlib
import errno
import importlib
import sys
from typing import Any

import click

from tsgbnf.cli.output import abandon_unwritten_output, prepare_standard_output
from tsgbnf.errors import FileError, TsgbnfError
from tsgbnf.files import unreadable

# Each name is a module here that defines `command`. They load on use, to start quickly.
COMMANDS = {
    "convert": "Compile a grammar to GBNF.",
    "languages": "List the languages that convert knows by name.",
    "init": "Write a profile for a new grammar, or learn one from its parser.",
    "check": "Say whether a GBNF grammar accepts each file.",
    "verify": "Measure a converted grammar against a real parser.",
    "lint": "Find grammars that will crash, hang or crawl.",
    "rule": "Explain a lint code.",
    "graph": "Draw a grammar's rule graph as Graphviz DOT.",
    "generate": "Write text with a model, under a grammar.",
    "sample": "Draw samples that keep the model's distribution.",
    "validate": "Check saved model output against a grammar.",
}

EXIT_FAILED = 2
EXIT_INTERRUPTED = 130
EXIT_PIPE_CLOSED = 141

_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Click's own output, such as help, can fail too. Python's status 1 would mean findings."""
        prepare_standard_output()
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            with contextlib.suppress(OSError):
                click.echo(f"error: {_explained(error)}", err=True)
            abandon_unwritten_output()
            sys.exit(EXIT_FAILED)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except TsgbnfError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(EXIT_FAILED)
        except KeyboardInterrupt:
            ctx.exit(EXIT_INTERRUPTED)
        except BrokenPipeError:
            abandon_unwritten_output()
            ctx.exit(EXIT_PIPE_CLOSED)


def _explained(error: OSError) -> FileError:
    if error.errno in _WRITE_FAILURES:
        remedy = "check that standard output is open, and that the disk has room"
        cause = f"cannot write the output: {error.strerror}"
        return FileError(cause, place=str(error.filename or ""), remedy=remedy)
    return unreadable(str(error.filename), error) if error.filename else FileError(str(error))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tsgbnf")
def main() -> None:
    """Compile tree-sitter grammars to GBNF, lint grammars, and decode under them."""
