import gc
import os
from pathlib import Path
from typing import Any

import click

from tsgbnf.cli.conversion_flags import code_options, conversion_options, given_code, schema_options
from tsgbnf.cli.output import is_same_file, output_option, refuse_to_overwrite, write_result
from tsgbnf.compiler.dump import STAGES
from tsgbnf.compiler.front.formats import Format, format_of
from tsgbnf.compiler.options import CHOICES, Options
from tsgbnf.conversion import convert, dump
from tsgbnf.files import inputs_noted, read_text
from tsgbnf.gbnf.parser import collector_paused


@click.command()
@click.argument("source")
@output_option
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
@schema_options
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

    def say(line: object) -> None:
        if not quiet:
            click.echo(line, err=True)

    with collector_paused(), inputs_noted() as inputs:
        options["prefix"] = given_code("prefix", options)
        if stage:
            conversion = dump(source, stage, progress=say, **options)
        else:
            conversion = convert(source, progress=say, **options)
        gc.freeze()  # sweeping up after the compiler would take a tenth of the time
    if output and not check and (stage or not _is_repair_in_place(source, output, options)):
        refuse_to_overwrite(output, inputs)
    for note in conversion.report:
        say(str(note))
    text = conversion.gbnf
    if output is None:
        write_result(output, text)
    elif not check:
        write_result(output, text)
        say(f"wrote {output}: {text.count(chr(10)):,} lines, {len(text.encode()) / 1024:,.0f} KiB")
    elif not os.path.exists(output) or read_text(output).splitlines() != text.splitlines():
        click.echo(f"{output} is out of date: run the command again without --check", err=True)
        raise SystemExit(1)


def _is_repair_in_place(source: str, output: Path, options: dict[str, Any]) -> bool:
    """GBNF may replace GBNF of the same language."""
    if not is_same_file(source, output) or format_of(Path(source)) is not Format.GBNF:
        return False
    settings = Options(**{k: v for k, v in options.items() if k not in ("profile", "schema")})
    return not (settings.wraps or settings.start or settings.format == "lark")
