"""Measure --schema on Spider's development set: what the grammar takes, and what it costs.

Real llama.cpp judges the texts. Times are CPU times.
"""

import itertools
import os
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import sqlglot
from llama_speed import time_steps
from spider import questions, spider_option
from sqlglot import exp

import tsgbnf
from tsgbnf.files import cache_folder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import llama, models

WORDS = """account amount balance batch brand category city code colour comment country customer
date day email flag group height id kind label level line month name note number order owner phone
price product rank rate region score size source state status title total type unit value weight
year"""


def by_database(folder):
    for database, group in itertools.groupby(questions(folder), lambda each: each.database):
        yield database, [each.gold for each in group]


def invent(query, schema, rng):
    """The query with one table or column changed to a name that the schema lacks, and the kind."""
    tables = {table.name.lower() for table in schema.tables}
    columns = {column.lower() for table in schema.tables for column in table.columns}
    tree = sqlglot.parse_one(query, dialect="sqlite")
    found = [
        node
        for node in tree.find_all(exp.Table, exp.Column)
        if node.name.lower() in (tables if isinstance(node, exp.Table) else columns)
        if not node.this.quoted
    ]
    node = rng.choice(found)
    name, word = node.name, rng.choice(WORDS.split())
    at = rng.randrange(len(name))
    near = [f"{name}s", f"{name}_{word}", f"{word}_{name}", name[:at] + name[at + 1 :], word]
    unknown = [new for new in near if len(new) > 2 and new.lower() not in tables | columns]
    start, end = node.this.meta["start"], node.this.meta["end"] + 1
    kind = "table" if isinstance(node, exp.Table) else "column"
    return query[:start] + rng.choice(unknown) + query[end:], kind


@click.group(help=__doc__)
def main():
    pass


@main.command()
@spider_option
@click.option("--strict-names", is_flag=True)
def names(spider, strict_names):
    """Gold queries, and each with one invented name."""
    right, total, rng = Counter(), Counter(), random.Random(0)

    def count(row, holds):
        right[row] += holds
        total[row] += 1

    for database, golds in by_database(spider):
        conversion = tsgbnf.convert("sqlite", schema=database, strict_names=strict_names)
        grammar = llama.Grammar(conversion.gbnf)
        for gold in golds:
            count("Gold queries that the grammar accepts", grammar.accepts(gold))
            count("Gold queries that the checker accepts", not conversion.checker(gold))
            wrong, kind = invent(gold, conversion.schema, rng)
            is_refused = not grammar.accepts(wrong)
            count("With an invented name, refused by the grammar", is_refused)
            count(f"The same, for a {kind}", is_refused)
            count("With an invented name, refused by the checker", bool(conversion.checker(wrong)))
    for row in total:
        print(f"| {row} | {right[row]:,} of {total[row]:,} | {right[row] / total[row]:.1%} |")


@main.command()
@spider_option
@click.option("--gguf", envvar="TSGBNF_GGUF", help="A model.  [default: SmolLM2-135M-Instruct]")
@click.option("--masks", default=300, show_default=True, help="Whole masks to time, a grammar.")
def speed(spider, gguf, masks):
    """A token step and a whole mask in llama.cpp. The grammars take turns, a query at a time."""
    vocabulary = llama.vocabulary(gguf or models.gguf_path())
    candidates, rng = llama.Candidates(vocabulary.size), random.Random(0)
    kinds = ("plain", "--schema", "--schema --strict-names")
    steps, mask_times, tokens = Counter(), {kind: [] for kind in kinds}, 0
    share = masks / len(questions(spider))
    plain = llama.Grammar(tsgbnf.convert("sqlite").gbnf, vocabulary)
    for database, golds in by_database(spider):
        texts = (
            tsgbnf.convert("sqlite", schema=database, strict_names=s).gbnf for s in (False, True)
        )
        grammars = [plain, *(llama.Grammar(text, vocabulary) for text in texts)]
        for gold in golds:
            if not all(grammar.accepts(gold) for grammar in grammars):
                continue
            ids = vocabulary.tokenize(gold)
            tokens += len(ids)
            place = rng.randrange(len(ids)) if rng.random() < share else None
            free = llama._api().llama_sampler_init_grammar(vocabulary.handle, b"", b"root")
            overhead = time_steps(llama.State(free, vocabulary), ids)
            for kind, grammar in zip(kinds, grammars, strict=True):
                steps[kind] += time_steps(grammar.start(), ids) - overhead
                if place is not None:
                    state = grammar.start()
                    time_steps(state, ids[:place])
                    candidates.logits[:] = 0
                    start = time.thread_time()
                    state.api.llama_sampler_apply(state.sampler, candidates.pointer)
                    mask_times[kind].append(time.thread_time() - start)
    print(f"{tokens:,} tokens, {len(mask_times['plain'])} masks of {vocabulary.size:,}")
    for kind in kinds:
        mask = statistics.mean(mask_times[kind])
        print(
            f"| {kind} | {steps[kind] / tokens * 1e6:.0f} µs | {steps[kind] / steps['plain']:.2f}x "
            f"| {mask * 1e3:.1f} ms | {mask / statistics.mean(mask_times['plain']):.2f}x |"
        )


def write_database(path, tables, columns):
    """Every name is different, and is three seeded words."""
    rng, seen = random.Random(0), set()

    def name():
        while (new := "_".join(rng.sample(WORDS.split(), 3))) in seen:
            pass
        seen.add(new)
        return new

    with sqlite3.connect(path) as connection:
        for _ in range(tables):
            listed = ", ".join(f"{name()} TEXT" for _ in range(columns // tables))
            connection.execute(f"CREATE TABLE {name()} ({listed})")


@main.command()
@click.argument("language", default="sqlite")
def conversion(language):
    """The whole command: with nothing compiled yet, and after another schema of that dialect."""

    def seconds(cache, *flags):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "tsgbnf", "convert", language, "-q", *flags]
        environment = os.environ | {"TSGBNF_CACHE": str(cache)}
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, len(output)

    def fresh_cache(folder):
        """It has the fetched grammars, and nothing compiled."""
        cache = Path(tempfile.mkdtemp(dir=folder))
        (cache / "grammars").symlink_to(cache_folder() / "grammars")
        return cache

    tsgbnf.convert(language)
    with tempfile.TemporaryDirectory() as folder:
        print(f"| no schema | {seconds(fresh_cache(folder))[0]:.1f} s |")
        for tables, columns in ((20, 200), (500, 10_000)):
            path, other, cache = (
                Path(folder, f"{tables}.db"),
                Path(folder, f"{tables}-other.db"),
                fresh_cache(folder),
            )
            write_database(path, tables, columns)
            write_database(other, 1, 1)
            cold, size = seconds(fresh_cache(folder), "--schema", path)
            seconds(cache, "--schema", other)
            warm, _ = seconds(cache, "--schema", path)
            row = f"{tables} tables, {columns:,} columns"
            print(f"| {row} | {cold:.1f} s | {warm:.1f} s | {size / 2**20:.1f} MiB |")


if __name__ == "__main__":
    main()
