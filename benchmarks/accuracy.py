"""The accuracy, stack and conversion figures of each language, as Markdown tables."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from tsgbnf.files import cache_folder
from tsgbnf.verify.oracle import BUILTIN
from tsgbnf.verify.render import render
from tsgbnf.verify.verification import Settings, load_subject, verify

SUMMARY = ("Language", "Real files accepted", "Random sentences that parse", "Judged by")
ACCURACY = (
    "Language",
    "Files left out",
    "Corpus, `--loose`",
    "Broken edits refused",
    "Sentences, by tree-sitter",
    "Non-ASCII sentences",
    "Median tokens",
    "Rules reached",
)
COST = ("Language", "Mean stacks", "Peak stacks", "Conversion", "Memory", "Output")


def share(figure):
    if not figure or not figure.total:
        return "-"
    return f"{1000 * figure.passed // figure.total / 10:.1f}% of {figure.total}"


def conversion_cost(language):
    """CPU time, peak memory and output of `tsgbnf convert`, with only the grammar cached."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.gbnf")
        command = [sys.executable, "-m", "tsgbnf", "convert", language, "--quiet", "-o", output]
        failure = click.ClickException(f"`tsgbnf convert {language}` fails")
        if subprocess.run(command).returncode:  # fetches the grammar
            raise failure
        Path(scratch, "grammars").symlink_to(cache_folder().resolve() / "grammars")
        child = subprocess.Popen(command, env={**os.environ, "TSGBNF_CACHE": scratch})
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise failure
        seconds, kib = usage.ru_utime + usage.ru_stime, output.stat().st_size >> 10
        return f"{seconds:.1f} s", f"{usage.ru_maxrss >> 10} MiB", f"{kib} KiB"


def corpus_recall(language, folder):
    path = folder and folder / f"{language}.jsonl"
    if not (path and path.exists()):
        return None
    settings = Settings(measures=["recall"], causes=0)
    return verify(load_subject(language, {"loose": True}), [path], settings).recall.figure


def measure(language, files, causes):
    """The language's own parser alone judges files and edits, so tree-sitter leaves none out."""
    subject = load_subject(language, {})
    both = Settings(oracle="builtin" if language in BUILTIN else None, causes=causes)
    own = replace(both, parser="none") if both.oracle else both
    real = verify(subject, [files], replace(own, measures=["recall", "edits", "stacks"]))
    drawn = verify(subject, [], replace(both, measures=["sentences", "unicode"]))
    return replace(real, sentences=drawn.sentences, unicode=drawn.unicode)


def summary_row(report):
    strictest = report.sentences.figures[-1]
    return share(report.recall.figure), share(strictest), strictest.judge


def accuracy_row(report, corpus):
    sentences = report.sentences
    reached = sentences.rules - len(sentences.rules_missed)
    return (
        sum(report.recall.left_out.values()),
        share(corpus),
        share(report.edits[0]),
        share(sentences.figures[0]),
        share(report.unicode[-1]),
        f"{sentences.median_tokens:g}",
        f"{100 * reached // sentences.rules}%",
    )


def print_table(head, rows):
    print("| " + " | ".join(head) + " |")
    print("|---|" + "--:|" * (len(head) - 1))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=f"{__doc__}\n\nLANGUAGES are by default the folders in --files.")
@click.argument("languages", nargs=-1)
@click.option(
    "--files",
    required=True,
    envvar="TSGBNF_REAL_FILES",
    type=FOLDER,
    help="A folder with a folder of real files for each language.",
)
@click.option(
    "--corpus",
    envvar="TSGBNF_CORPUS",
    type=FOLDER,
    help="A folder with each grammar's own test inputs, as LANGUAGE.jsonl.",
)
@click.option("--examples", is_flag=True, help="Print counter-examples to standard error.")
def main(languages, files, corpus, examples):
    languages = languages or sorted(path.name for path in files.iterdir() if path.is_dir())
    # First, as a child's peak memory starts from that of this process.
    conversions = {language: conversion_cost(language) for language in languages}
    summary, accuracy, cost = [], [], []
    for language in languages:
        report = measure(language, files / language, 5 * examples)
        print(render(report), file=sys.stderr)
        summary.append((language, *summary_row(report)))
        accuracy.append((language, *accuracy_row(report, corpus_recall(language, corpus))))
        stacks = report.stacks
        counts = (
            (f"{stacks.mean:.1f}", f"{'over ' * stacks.overflowed}{stacks.peak}")
            if stacks
            else "--"
        )
        cost.append((language, *counts, *conversions[language]))
    print_table(SUMMARY, summary)
    print()
    print_table(ACCURACY, accuracy)
    print()
    print_table(COST, cost)


if __name__ == "__main__":
    main()
