"""Measure `tsgbnf init --learn`: learn from half of each corpus, and test on the other half."""

import hashlib
import json
import os
import random
import resource
import statistics
import subprocess
import sys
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

HEAD = (
    "Grammar",
    "Unseen examples",
    "Sentences that parse",
    "Marked CHECK",
    "Learning",
    "Converting",
)


def halves(folder, seed):
    """A grammar that has no corpus gives its examples."""
    texts = read_samples(
        [folder / ("corpus" if (folder / "corpus").is_dir() else "examples")]
    ).texts
    random.Random(seed).shuffle(texts)
    return texts[::2], texts[1::2]


def timed(work, *arguments):
    """Its result, and the CPU seconds of the processes that it ran."""
    before = sum(os.times()[2:4])
    return work(*arguments), sum(os.times()[2:4]) - before


def convert(grammar, profile, limit):
    """The output, or None if that takes over `limit` seconds or passes a limit of the compiler."""
    done = subprocess.run(
        [sys.executable, "-m", "tsgbnf", "convert", grammar, "--profile", profile, "-q"],
        stdout=subprocess.PIPE,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_CPU, (limit, limit)),
    )
    return None if done.returncode else done.stdout.decode()


def measure(folder, seed, profiles, limit):
    seen, unseen = halves(folder, seed)
    lesson = Lesson(folder / "grammar.json", built_parser(folder), seen)
    learnt, learning = timed(draft, lesson)
    profile = profiles / f"{folder.name}.toml"
    write_atomically(profile, profile_text(learnt))
    gbnf, converting = timed(convert, lesson.grammar, profile, limit)
    found = {
        "checks": (sum(bool(doubt_of(rule)) for rule in learnt.rules.values()), len(learnt.rules)),
        "seconds": (learning, converting),
    }
    if gbnf:
        result = isolated(partial(score, gbnf, folder.name, unseen, lesson.parser), lesson.parser)
        found["recall"] = result.recall.passed, result.recall.total
        found["precision"] = result.precision.passed, result.precision.total
    return found


def fingerprint(folder, *settings):
    """Changes with anything that a result depends on, so that only stale ones are redone."""
    digest = hashlib.sha256(str(settings).encode())
    for path in sorted([*Path(tsgbnf.__file__).parent.rglob("*.py"), *folder.rglob("*")]):
        digest.update(path.read_bytes() if path.is_file() else b"")
    return digest.hexdigest()


def row(name, result):
    if "error" in result:
        return (f"`{name}`", "-", "-", "-", "fails", "-")
    checks = "{} of {}".format(*result["checks"])
    learning, converting = (f"{max(seconds, 1):.0f} s" for seconds in result["seconds"])
    if "recall" not in result:
        return (f"`{name}`", "-", "-", checks, learning, "fails")
    recall = "{} of {}".format(*result["recall"])
    return (f"`{name}`", recall, percent(*result["precision"]), checks, learning, converting)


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
@click.option("--limit", default=30, show_default=True, help="CPU seconds for a conversion.")
def main(grammars, names, skip, results_file, profiles, seed, limit):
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
        key = fingerprint(grammars / name, seed, limit)
        if kept.get(name, {}).get("fingerprint") != key:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    kept[name] = measure(grammars / name, seed, profiles or Path(scratch), limit)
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
    for cells in (HEAD, ("---", *["--:"] * 5), *map(row, results, results.values())):
        click.echo(f"| {' | '.join(cells)} |")
    converted = [result for result in results.values() if "recall" in result]
    for label, group in (("All", list(results.values())), ("Those that convert", converted)):
        if group:
            recall, precision = (median(group, key) for key in ("recall", "precision"))
            click.echo(f"| {label}: median of {len(group)} | {recall:.0%} | {precision:.0%} ||||")


if __name__ == "__main__":
    main()
