from pathlib import Path

import click

from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.files import write_atomically
from tsgbnf.lint.dot import draw


@click.command("graph")
@click.argument("source")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
def command(source: str, output: Path | None) -> None:
    """Draw a grammar's rule graph as Graphviz DOT, with left-recursive cycles in red.

    SOURCE is a .gbnf file, a grammar.json, a grammar's folder, a profile or a language name.
    """
    path, _ = locate(source, None, lambda step: click.echo(step, err=True))
    if output and output.exists() and output.samefile(path):
        raise click.UsageError("--output names the grammar itself, which would be lost")
    if output:
        write_atomically(output, draw(path))
    else:
        click.echo(draw(path), nl=False)
