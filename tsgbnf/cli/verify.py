"""tsgbnf verify"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource
from rich.console import Console

from tsgbnf.cli.conversion_flags import conversion_options
from tsgbnf.compiler.options import AROUND_THE_CODE, flag
from tsgbnf.sources import is_gbnf
from tsgbnf.verify.render import render
from tsgbnf.verify.verification import MEASURES, Settings, load_subject, verify

_DEFAULTS = Settings()
F = TypeVar("F", bound=Callable[..., Any])


def _count(name: str, text: str) -> Callable[[F], F]:
    default = getattr(_DEFAULTS, name)
    kind = click.IntRange(0, 1_000_000)
    return click.option(
        f"--{name}", type=kind, default=default, show_default=True, metavar="N", help=text
    )


@click.command("verify")
@click.argument("source")
@click.argument("paths", metavar="[FILE_OR_FOLDER]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--parser",
    help="A tree-sitter parser: MODULE[:FUNCTION], LIBRARY[:NAME], a language of "
    "py-tree-sitter-languages, or `none`.  [default: the profile's]",
)
@click.option(
    "--oracle",
    metavar="COMMAND",
    help="The language's own parser: a command that exits 0 for a valid file, whose path replaces "
    "{} or comes last. Or `builtin`, `builtin:LANGUAGE` or `none`.",
)
@click.option(
    "--oracle-batch",
    metavar="COMMAND",
    help="An oracle that stays running: it reads a path a line, and answers `ok` or an error.",
)
@click.option("--suffix", metavar=".EXT", help="Take only such files from folders.")
@click.option(
    "--only",
    "measures",
    multiple=True,
    type=click.Choice(MEASURES),
    help="Take this measure alone. Repeatable.",
)
@_count("edits", "One-token edits to try.")
@_count("sentences", "Random sentences to draw.")
@_count("causes", "Causes of failure to show examples of, for each figure.")
@click.option("--seed", type=int, default=_DEFAULTS.seed, show_default=True)
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit 1 if recall, edits or ASCII sentences come out lower.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@conversion_options
def command(
    source: str, paths: tuple[Path, ...], fail_under: float | None, as_json: bool, **options: Any
) -> None:
    """Measure a converted grammar against a real parser, in both directions.

    SOURCE is what `convert` takes; a .gbnf file is measured as it stands. The other arguments are
    source files, tree-sitter corpus files, JSON Lines with a "text" field, or folders of them.
    With none, only random sentences are judged.
    """
    options["measures"] = options["measures"] or MEASURES
    settings = Settings(**{f.name: options.pop(f.name) for f in dataclasses.fields(Settings)})
    if settings.oracle and settings.oracle_batch:
        raise click.UsageError("give --oracle or --oracle-batch, not both")
    origin = click.get_current_context().get_parameter_source
    if is_gbnf(source) and any(origin(name) is ParameterSource.COMMANDLINE for name in options):
        raise click.UsageError("a .gbnf file is measured as it stands: leave out convert's flags")
    if around := [flag(name) for name in AROUND_THE_CODE if options.get(name)]:
        raise click.UsageError(f"a parser judges bare code: leave out {' and '.join(around)}")
    if not paths and not (settings.sentences and {"sentences", "unicode"} & {*settings.measures}):
        raise click.UsageError("there is nothing to measure: give some files")
    with Console(stderr=True).status("converting") as status:
        report = verify(load_subject(source, options), paths, settings, status.update)
    click.echo(json.dumps(dataclasses.asdict(report), indent=2) if as_json else render(report))
    if fail_under is not None and any(
        figure.percent is not None and figure.percent < fail_under
        for figure in report.headline_figures()
    ):
        raise SystemExit(1)
