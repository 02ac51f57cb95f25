import gc
from pathlib import Path
from typing import Any

import click

from tsgbnf.cli.conversion_flags import code_options, conversion_options, given_code
from tsgbnf.compiler.dump import STAGES
from tsgbnf.compiler.options import CHOICES
from tsgbnf.conversion import convert, dump
from tsgbnf.files import read_text, write_atomically
from tsgbnf.gbnf.parser import collector_paused


@click.command()
@click.argument("source")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write here.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the output is out of date.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress and no report.")
@click.option(
    "--target",
    type=click.Choice(CHOICES["target"]),
    help="The engine to write for. The default, llama.cpp, also suits tsgbnf's runtime.",
)
@click.option(
    "--format",
    type=click.Choice(CHOICES["format"]),
    help="--format lark is another name for --target llguidance. The other targets take GBNF.",
)
@click.option(
    "--dump",
    "stage",
    type=click.Choice(STAGES),
    help="Print a stage of the compiler instead. `rules` is a profile with the rules in effect.",
)
@conversion_options
@code_options("prefix", "Write the grammar of what may follow this code.")
def command(
    source: str, output: Path | None, check: bool, quiet: bool, stage: str | None, **options: Any
) -> None:
    """Compile SOURCE to GBNF, and report where the result differs from it.

    SOURCE is a language name, a grammar.json, a grammar's folder, a profile, a Lark file, or a
    GBNF file to repair.
    """
    if check and output is None:
        raise click.UsageError("--check needs -o FILE, the file to compare with")
    options["prefix"] = given_code("prefix", options)

    def say(line: object) -> None:
        if not quiet:
            click.echo(line, err=True)

    with collector_paused():
        if stage:
            conversion = dump(source, stage, progress=say, **options)
        else:
            conversion = convert(source, progress=say, **options)
        gc.freeze()  # sweeping up after the compiler would take a tenth of the time
    for note in conversion.report:
        say(str(note))
    text = conversion.gbnf
    if output is None or str(output) == "-":
        click.echo(text.encode(), nl=False)
    elif not check:
        write_atomically(output, text)
        say(f"wrote {output}: {text.count(chr(10)):,} lines, {len(text.encode()) / 1024:,.0f} KiB")
    elif not output.exists() or read_text(output).splitlines() != text.splitlines():
        click.echo(f"{output} is out of date: run the command again without --check", err=True)
        raise SystemExit(1)
