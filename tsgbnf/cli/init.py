from pathlib import Path

import click

from tsgbnf.compiler.profiles.locate import locate
from tsgbnf.compiler.profiles.skeleton import skeleton
from tsgbnf.errors import FileError
from tsgbnf.files import write_atomically


@click.command()
@click.argument("source")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write here.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def command(source: str, output: Path | None, force: bool) -> None:
    """Write a profile to fill in for SOURCE, showing where each external token is used."""
    if output and output.is_file() and not force:
        remedy = "choose another name, or add --force to replace it"
        raise FileError("it exists already", place=str(output), remedy=remedy)
    path, _ = locate(source, None, lambda step: click.echo(step, err=True))
    text = skeleton(path)
    if output is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(output, text)
        click.echo(f"wrote {output}: fill it in, then convert with --profile", err=True)
