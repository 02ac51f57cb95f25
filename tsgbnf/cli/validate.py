"""tsgbnf validate"""

import dataclasses
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from tsgbnf.cli.conversion_flags import conversion_options, schema_options
from tsgbnf.cli.model_flags import EXIT_FINDINGS, grammar_option
from tsgbnf.cli.output import warn
from tsgbnf.runtime import Recognizer
from tsgbnf.runtime.decode.records import is_json_lines
from tsgbnf.runtime.decode.validation import Judgement, Validator, Validity
from tsgbnf.sources import load_checked


@click.command()
@grammar_option
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--input",
    "kind",
    type=click.Choice(["text", "jsonl"]),
    help="How to read the files. Unless given, .jsonl and .ndjson files are JSON Lines.",
)
@click.option(
    "--field", default="text", show_default=True, help="The key of the text in JSON Lines."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@schema_options
@conversion_options
def command(
    grammar: str,
    files: tuple[Path, ...],
    kind: str | None,
    field: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Check saved model output against a grammar.

    Prints where each text first goes wrong, then the shares that are valid, cut off and invalid.
    The exit status is 1 unless all are valid.
    """
    gbnf, checker = load_checked(grammar, say=warn, **options)
    validator = Validator(Recognizer(gbnf, name=grammar), checker)
    judgements: list[Judgement] = []
    for path in files:
        if kind == "jsonl" or (kind is None and is_json_lines(path)):
            judgements += validator.judge_json_lines(path, field)
        else:
            judgements.append(validator.judge_text_file(path))
    counts = Counter(judgement.validity for judgement in judgements)
    total = len(judgements)
    if as_json:
        report = {
            "version": 1,
            "counts": {validity: counts[validity] for validity in Validity},
            "outputs": [dataclasses.asdict(judgement) for judgement in judgements],
        }
        click.echo(json.dumps(report, indent=2))
    else:
        for each in judgements:
            if each.validity is not Validity.VALID:
                place = f"{each.file}:{each.record}" if each.record else each.file
                click.echo(f"{place}: {each.validity}: {each.message}")
        for validity in Validity:
            click.echo(
                f"{validity}: {counts[validity]} of {total} ({counts[validity] / total:.1%})"
            )
    if counts[Validity.VALID] < total:
        sys.exit(EXIT_FINDINGS)
