"""tsgbnf sample"""

import dataclasses
import json
import signal
import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from tsgbnf.cli.model_flags import EXIT_FINDINGS, model_options, one_prompt, prepare, write
from tsgbnf.runtime import Run, RunEnd, sample
from tsgbnf.runtime.samplers import DEFAULT_MAX_ATTEMPTS, DEFAULT_STEPS, METHODS, settle_counts

_SHORTFALLS = {
    RunEnd.CAP: "reached the cap on attempts with {} of {} samples\n"
    "  help: raise --max-attempts or --max-tokens, or describe the format in the prompt",
    RunEnd.EXHAUSTED: "found {} of {} samples: no valid text has any probability\n"
    "  help: raise --max-tokens, --top-k or --top-p",
}


@click.command()
@model_options(temperature=1.0)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="cars",
    show_default=True,
    help="gcd is biased; rs, rsft, ars and cars are exact; the others are chains.",
)
@click.option(
    "--samples", "-n", type=click.IntRange(min=1), default=1, show_default=True, help="How many."
)
@click.option(
    "--steps",
    type=click.IntRange(min=0),
    help=f"Proposals in each chain ({DEFAULT_STEPS}). For the other methods, --max-attempts.",
)
@click.option(
    "--max-attempts",
    type=click.IntRange(min=1),
    help=f"The cap on attempts ({DEFAULT_MAX_ATTEMPTS}), the proposals of chains apart.",
)
@click.option("--log-dir", type=click.Path(path_type=Path), help="Save the run under this folder.")
def command(
    prompt: str | None,
    prompt_file: Path | None,
    method: str,
    samples: int,
    steps: int | None,
    max_attempts: int | None,
    log_dir: Path | None,
    seed: int | None,
    **options: Any,
) -> None:
    """Draw samples that keep the model's distribution.

    Standard output is JSON Lines, a sample a line. The exit status is 1 if there are too few.
    """
    question = one_prompt(prompt, prompt_file, options)
    settle_counts(method, samples, steps, max_attempts)
    model, constraint, settings = prepare(**options)
    bar = Progress(
        method,
        BarColumn(),
        MofNCompleteColumn(),
        "{task.description}",
        TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=samples)

    def show(run: Run) -> None:
        rate = f"{run.accepted}/{len(run.attempts)} attempts ({run.acceptance_rate:.1%})"
        bar.update(task, completed=len(run.samples), description=f"accepted {rate}")

    def print_sample(line: str) -> None:
        if sys.stdout.isatty() and bar.console.is_terminal:  # above the bar, not through it
            bar.console.out(line, highlight=False)
        else:
            write(line + "\n")

    # A scheduler's SIGTERM should close the log as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with bar:
            run = sample(
                model,
                constraint,
                question,
                method=method,
                samples=samples,
                steps=steps,
                max_attempts=max_attempts,
                seed=seed,
                log_dir=log_dir,
                prompt_name=prompt_file.stem if prompt_file else None,
                on_sample=lambda found: print_sample(json.dumps(dataclasses.asdict(found))),
                on_attempt=show,
                **settings,
            )
    finally:
        signal.signal(signal.SIGTERM, previous)
    click.echo(
        f"acceptance rate {run.acceptance_rate:.1%}, {run.model_calls} model calls", err=True
    )
    if run.log_path:
        click.echo(f"log: {run.log_path}", err=True)
    if shortfall := _SHORTFALLS.get(run.stop_reason):
        click.echo("warning: " + shortfall.format(len(run.samples), samples), err=True)
        sys.exit(EXIT_FINDINGS)
