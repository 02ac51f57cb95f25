"""Peak live llama.cpp stacks at nesting depth 4 and 32, for the templates in fixtures/nesting."""

import sys
from pathlib import Path

import click

from tsgbnf.gbnf.llama.stacks import StackCounter
from tsgbnf.verify.verification import load_subject

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import nesting

MOST_GROWTH = 2
LIMIT = 3000


def show(trace):
    if trace.overflowed:
        return f"over {LIMIT}"
    return trace.peak if trace.accepted else f"refused at character {len(trace.counts)}"


def is_flat(shallow, deep):
    return shallow.accepted and deep.accepted and deep.peak <= MOST_GROWTH * shallow.peak


@click.command()
@click.argument("grammars", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="List every template.")
def main(grammars, everything):
    """Print each language's worst growth, and the templates that more than double or are refused.

    GRAMMARS are language names, or files named LANGUAGE[.ANY].gbnf; by default, every language.
    The exit status is 1 if a template is listed for its growth or refusal.
    """
    print(f"| Grammar | Template | Depth {nesting.SHALLOW} | Depth {nesting.DEEP} | Flat |")
    print("|---|---|--:|--:|---|")
    failed = False
    for source in grammars or nesting.LANGUAGES:
        name = Path(source).name
        counter = StackCounter(load_subject(source, {}).gbnf, name, LIMIT)
        rows = [
            (
                nest,
                counter.trace(nest.text(nesting.SHALLOW)),
                counter.trace(nest.text(nesting.DEEP)),
            )
            for nest in nesting.nests(name.partition(".")[0])
        ]
        worst = max(rows, key=lambda row: (row[2].peak / row[1].peak, row[2].peak))
        flat = sum(is_flat(shallow, deep) for _, shallow, deep in rows)
        failed |= flat < len(rows)
        for row in rows:
            nest, shallow, deep = row
            if everything or row is worst or not is_flat(shallow, deep):
                verdict = "yes" if is_flat(shallow, deep) else "**no**"
                tally = f" (the worst; {flat} of {len(rows)} are flat)" if row is worst else ""
                print(
                    f"| {name} | {nest.name} | {show(shallow)} | {show(deep)} | {verdict}{tally} |"
                )
    sys.exit(failed)


if __name__ == "__main__":
    main()
