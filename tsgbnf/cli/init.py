import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from rich.console import Console
from rich.markup import escape

from tsgbnf.cli.output import output_option, refuse_to_overwrite, write_result
from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.compiler.profiles.skeleton import skeleton
from tsgbnf.errors import FileError, TsgbnfError
from tsgbnf.files import inputs_noted
from tsgbnf.learn.drafting import draft, measure, summary, with_refusals
from tsgbnf.learn.learner import Lesson
from tsgbnf.learn.writing import profile_text
from tsgbnf.verify.samples import read_samples


@click.command()
@click.argument("source")
@click.argument("more", metavar="", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--learn",
    "examples",
    metavar="EXAMPLES...",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Learn the external scanner from these source files, corpus files, JSON Lines or folders.",
)
@click.option(
    "--parser",
    help="The compiled parser to learn from: MODULE[:FUNCTION], LIBRARY[:NAME], or a language of "
    "py-tree-sitter-languages.  [default: the pinned one, or the module tree_sitter_NAME]",
)
@click.option("--suffix", metavar=".EXT", help="Take only such files from folders.")
@click.option(
    "--any-version",
    is_flag=True,
    help="Learn from a parser whose rules differ, but not its scanner's tokens.",
)
@output_option
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def command(
    source: str,
    more: tuple[Path, ...],
    examples: tuple[Path, ...],
    parser: str | None,
    suffix: str | None,
    any_version: bool,
    output: Path | None,
    force: bool,
) -> None:
    """Write a profile for SOURCE: one to fill in, or with --learn a working one."""
    if not examples and (more or parser or suffix or any_version):
        raise click.UsageError("examples, --parser, --suffix and --any-version go with --learn")
    with inputs_noted() as inputs:
        path, profile = locate(source, None, lambda step: click.echo(step, err=True))
        samples = read_samples(examples + more, suffix).texts
    libraries = [parser, parser.rpartition(":")[0]] if parser else []
    refuse_to_overwrite(output, [path, *inputs, *map(Path, libraries)])
    if output and os.path.isfile(output) and not force:
        remedy = "choose another name, or add --force to replace it"
        raise FileError("it exists already", place=str(output), remedy=remedy)
    write = partial(write_result, output)
    if examples:
        pin = profile.parser if profile else None
        parser = parser or (f"{pin.module}:{pin.function}" if pin and pin.module else "")
        _learn(Lesson(path, parser, samples, any_version), output, write)
    else:
        write(skeleton(path))
        if output:
            click.echo(f"wrote {output}: fill it in, then convert with --profile", err=True)


def _learn(lesson: Lesson, output: Path | None, write: Callable[[str], None]) -> None:
    try:
        with Console(stderr=True).status("starting") as status:
            learnt = None
            learnt = draft(lesson, lambda step: status.update(escape(step)))
            if output and output.is_file() == output.exists():
                write(profile_text(learnt))
            result = measure(lesson, learnt, output, lambda step: status.update(escape(step)))
    except TsgbnfError:
        if learnt is not None:
            write(profile_text(learnt))
            click.echo("the profile is written, but it could not be measured:", err=True)
        raise
    learnt = with_refusals(learnt, result)
    write(profile_text(learnt))
    if output:
        click.echo(f"wrote {output}", err=True)
    click.echo(summary(learnt, result), err=output is None)
