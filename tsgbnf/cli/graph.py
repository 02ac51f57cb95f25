from pathlib import Path

import click

from tsgbnf.cli.output import output_option, refuse_to_overwrite, write_result
from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.files import inputs_noted
from tsgbnf.lint.dot import draw


@click.command("graph")
@click.argument("source")
@output_option
def command(source: str, output: Path | None) -> None:
    """Draw a grammar's rule graph as Graphviz DOT, with left-recursive cycles in red.

    SOURCE is a GBNF or Lark file, a grammar.json, a grammar's folder, a profile or a language name.
    """
    with inputs_noted() as inputs:
        path, _ = locate(source, None, lambda step: click.echo(step, err=True))
        text = draw(path)
    refuse_to_overwrite(output, inputs)
    write_result(output, text)
