"""Measure `tsgbnf init --learn`: learn from half of each corpus, and test on the other half."""

import hashlib
import json
import os
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path

import click
from catalogue import FOLDER, built_parser, percent

import tsgbnf
from tsgbnf.errors import TsgbnfError
from tsgbnf.files import read_text, write_atomically
from tsgbnf.learn.drafting import draft
from tsgbnf.learn.isolation import isolated
from tsgbnf.learn.learner import Lesson
from tsgbnf.learn.scoring import score
from tsgbnf.learn.writing import doubt_of, profile_text
from tsgbnf.verify.samples import read_samples

HEAD = ("Grammar", "Unseen examples", "Sentences that parse", "Marked CHECK", "Learning")


def halves(folder, seed):
    """A grammar that has no corpus gives its examples."""
    texts = read_samples(
        [folder / ("corpus" if (folder / "corpus").is_dir() else "examples")]
    ).texts
    random.Random(seed).shuffle(texts)
    return texts[::2], texts[1::2]


def measure(folder, seed, profiles):
    seen, unseen = halves(folder, seed)
    lesson = Lesson(folder / "grammar.json", built_parser(folder), seen)
    before = os.times().children_user
    learnt = draft(lesson)
    seconds = os.times().children_user - before
    profile = profiles / f"{folder.name}.toml"
    write_atomically(profile, profile_text(learnt))
    gbnf = tsgbnf.convert(lesson.grammar, profile=profile).gbnf
    result = isolated(partial(score, gbnf, folder.name, unseen, lesson.parser), lesson.parser)
    return {
        "recall": (result.recall.passed, result.recall.total),
        "precision": (result.precision.passed, result.precision.total),
        "checks": (sum(bool(doubt_of(rule)) for rule in learnt.rules.values()), len(learnt.rules)),
        "seconds": seconds,
    }


def fingerprint(folder, seed):
    """Changes with anything that a result depends on, so that only stale ones are redone."""
    digest = hashlib.sha256(str(seed).encode())
    for path in sorted([*Path(tsgbnf.__file__).parent.rglob("*.py"), *folder.rglob("*")]):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


def row(name, result):
    if "error" in result:
        return (f"`{name}`", "fails", "fails", "", "")
    recall, checks = ("{} of {}".format(*result[key]) for key in ("recall", "checks"))
    return (
        f"`{name}`",
        recall,
        percent(*result["precision"]),
        checks,
        f"{result['seconds']:.0f} s",
    )


def median(results, key):
    """A grammar that fails counts as 0."""
    counts = (result.get(key, (0, 1)) for result in results)
    return statistics.median(passed / max(total, 1) for passed, total in counts)


@click.command(help=f"{__doc__}\n\nGRAMMARS holds NAME/grammar.json, parser.so and corpus/.")
@click.argument("grammars", type=FOLDER)
@click.argument("names", nargs=-1)
@click.option("--skip", multiple=True, metavar="NAME", help="Leave this grammar out.")
@click.option(
    "--results",
    "results_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON file that keeps the results, so that a run can stop and resume.",
)
@click.option("--profiles", type=FOLDER, help="Keep the learnt profiles here.")
@click.option("--seed", default=0, show_default=True, help="It chooses the halves.")
def main(grammars, names, skip, results_file, profiles, seed):
    names = names or [
        path.parent.name
        for path in sorted(grammars.glob("*/grammar.json"))
        if any("name" in token for token in json.loads(read_text(path)).get("externals", ()))
    ]
    kept = json.loads(read_text(results_file)) if results_file and results_file.exists() else {}
    results = {}
    for name in (name for name in names if name not in skip):
        if not built_parser(grammars / name):
            raise click.UsageError(f"{grammars / name} has no parser.so")
        key = fingerprint(grammars / name, seed)
        if kept.get(name, {}).get("fingerprint") != key:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    kept[name] = measure(grammars / name, seed, profiles or Path(scratch))
            except TsgbnfError as error:
                click.echo(f"error: {error}", err=True)
                kept[name] = {"error": str(error)}
            kept[name]["fingerprint"] = key
            click.echo(" ".join(row(name, kept[name])), err=True)
            if results_file:
                write_atomically(results_file, json.dumps(kept, indent=1))
        results[name] = kept[name]
    if not results:
        raise click.UsageError(f"{grammars} holds no grammar with a scanner")
    for cells in (HEAD, ("---", *["--:"] * 4), *map(row, results, results.values())):
        click.echo(f"| {' | '.join(cells)} |")
    recall, precision = (median(results.values(), key) for key in ("recall", "precision"))
    click.echo(f"\nMedians of {len(results)}: {recall:.1%} unseen, {precision:.1%} of sentences.")


if __name__ == "__main__":
    main()
