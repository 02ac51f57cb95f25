import dataclasses
from pathlib import Path

import click

from tsgbnf.cli import EXIT_FAILED
from tsgbnf.errors import FileError
from tsgbnf.lint.codes import TARGETS, LintSettingsError
from tsgbnf.lint.paths import Run, lint_changes, lint_paths
from tsgbnf.lint.reporters import FORMATS
from tsgbnf.lint.settings import LEXERS, Settings, find_settings, read_settings


def _split(_context: click.Context, _option: click.Parameter, values: list[str]) -> tuple[str, ...]:
    return tuple(part.strip() for value in values for part in value.split(","))


@click.command("lint")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS)),
    default="text",
    show_default=True,
    help="How to print the findings.",
)
@click.option(
    "--target",
    "targets",
    type=click.Choice(TARGETS),
    multiple=True,
    help="An engine that must run the grammars. Repeat for several.  [default: llama.cpp]",
)
@click.option(
    "--select",
    metavar="CODES",
    multiple=True,
    callback=_split,
    help="Report only these: names, ids or starts of ids, separated by commas.",
)
@click.option("--ignore", metavar="CODES", multiple=True, callback=_split, help="Leave these out.")
@click.option(
    "--profile", type=click.Path(path_type=Path), help="Apply this profile to grammar.json files."
)
@click.option(
    "--lexer", type=click.Choice(LEXERS), help="Read Lark files as `convert` would with this."
)
@click.option("--strict/--no-strict", default=None, help="Exit 1 for warnings too.")
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="Read settings from this file, not from the nearest pyproject.toml.",
)
@click.option(
    "--changed",
    is_flag=True,
    help="PATHS are changed files: lint the part of `tsgbnf lint .` that they bear on.",
)
@click.pass_context
def command(
    context: click.Context,
    paths: tuple[Path, ...],
    form: str,
    targets: tuple[str, ...],
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    profile: Path | None,
    lexer: str | None,
    strict: bool | None,
    config: Path | None,
    changed: bool,
) -> None:
    """Find grammars that will crash, hang or crawl.

    PATHS are GBNF, Lark and grammar.json files, profiles, and folders that hold them. Exits 0 with
    no errors, 1 with errors, and 2 if the run failed. `tsgbnf rule CODE` explains a code.
    """
    chosen = read_settings(config) if config else None
    if config and not chosen:
        remedy = "add one, or leave out --config"
        raise LintSettingsError("no [tool.tsgbnf.lint] table", place=str(config), remedy=remedy)

    def settings_for(folder: Path) -> Settings:
        found = chosen or find_settings(folder)
        return dataclasses.replace(
            found,
            select=select or found.select,
            ignore=ignore if select else found.ignore + ignore,
            targets=targets or found.targets,
            profile=profile or found.profile,
            lexer=lexer or found.lexer,
            strict=found.strict if strict is None else strict,
        )

    try:
        run = (lint_changes if changed else lint_paths)(paths, settings_for)
    except (LintSettingsError, FileError) as error:  # a pyproject.toml, which CI should point at
        run = Run(failures=[error])
    if run.files or form != "text":
        click.echo(FORMATS[form](run), nl=False)
    for failure in run.failures:
        click.echo(f"error: {failure}", err=True)
    context.exit(EXIT_FAILED if run.failures else 0 if run.passed else 1)
