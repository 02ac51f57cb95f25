"""Spider's development set: a folder with dev.json, and database/NAME/NAME.sqlite."""

import json
from pathlib import Path
from typing import NamedTuple

import click

spider_option = click.option(
    "--spider",
    required=True,
    envvar="TSGBNF_SPIDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Spider's folder, with dev.json and database/.",
)


class Question(NamedTuple):
    number: int
    database: Path
    text: str
    gold: str


def questions(folder):
    entries = json.loads((folder / "dev.json").read_text(encoding="utf-8"))
    return [
        Question(
            number,
            folder / "database" / entry["db_id"] / f"{entry['db_id']}.sqlite",
            entry["question"],
            entry["query"],
        )
        for number, entry in enumerate(entries)
    ]
