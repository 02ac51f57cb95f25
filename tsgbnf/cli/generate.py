"""tsgbnf generate"""

import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from tsgbnf.cli.model_flags import EXIT_FINDINGS, model_options, one_prompt, prepare, write
from tsgbnf.runtime import Generation, StopReason, generate
from tsgbnf.runtime.decode.generation import DEFAULT_TEMPERATURE
from tsgbnf.runtime.decode.records import read_prompts
from tsgbnf.runtime.decode.retrying import DEFAULT_MAX_ATTEMPTS

_MAX_SHOWN = 3
_CONTEXT = 24  # characters
_NOTES = {
    StopReason.STEERED: "note: the text was steered to an ending within {} tokens",
    StopReason.LENGTH: "warning: the text was cut off at {} tokens, and is not valid",
}


@click.command()
@model_options(DEFAULT_TEMPERATURE)
@click.option(
    "--prompts",
    type=click.Path(path_type=Path),
    help='A file with one prompt a line, or JSON Lines (.jsonl) with each under "prompt".',
)
@click.option(
    "--samples", type=click.IntRange(min=1), default=1, help="Texts to write for each prompt."
)
@click.option(
    "--steer/--no-steer",
    default=True,
    help="Steer to a valid ending within --max-tokens (the default), or cut the text off there.",
)
@click.option(
    "--max-thinking",
    type=click.IntRange(min=0),
    help="The tokens after which the thinking is closed. Half of --max-tokens unless given.",
)
@click.option(
    "--max-attempts",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_ATTEMPTS,
    show_default=True,
    help="With --schema: the most queries to finish for one text, until one compiles.",
)
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print a JSON object a text, with each token's log-probabilities and why it stopped.",
)
@click.option(
    "--alternatives",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="With --json: the likeliest allowed tokens to list at each step.",
)
def command(
    prompt: str | None,
    prompt_file: Path | None,
    prompts: Path | None,
    samples: int,
    steer: bool,
    max_thinking: int | None,
    max_attempts: int,
    as_json: bool,
    alternatives: int,
    seed: int | None,
    **options: Any,
) -> None:
    """Write text with a model, under a grammar.

    The text streams to standard output, or with --schema comes once it is checked. The exit status
    is 1 if a text was cut off or refused.
    """
    if [prompt, prompt_file, prompts].count(None) < 2:
        raise click.UsageError("give one of --prompt, --prompt-file and --prompts")
    asked = read_prompts(prompts) if prompts else [one_prompt(prompt, prompt_file, options)]
    model, constraint, settings = prepare(**options)
    settings |= {"steer": steer, "max_thinking": max_thinking, "seed": np.random.default_rng(seed)}
    settings |= {"max_attempts": max_attempts}
    settings |= {"alternatives": alternatives} if as_json else {"on_text": write}
    all_valid = True
    for question in (question for question in asked for _ in range(samples)):
        result = generate(model, constraint, question, **settings)
        if as_json:
            write(json.dumps({"prompt": question} | dataclasses.asdict(result)) + "\n")
        elif not result.text.endswith("\n") and (len(asked) * samples > 1 or sys.stdout.isatty()):
            write("\n")
        for line in _overruled(result):
            click.echo(line, err=True)
        if note := _NOTES.get(result.stop_reason):
            click.echo(note.format(settings["max_tokens"]), err=True)
        if result.objections:
            click.echo(_attempts(result), err=True)
        all_valid &= result.is_valid
    if not all_valid:
        sys.exit(EXIT_FINDINGS)


def _attempts(result: Generation) -> str:
    count, last = len(result.objections), result.objections[-1].message
    attempts = f"{count} attempt{'s' * (count > 1)}"
    if result.stop_reason is not StopReason.REFUSED:
        return f"note: went back on {attempts}, the last for: {last}"
    return (
        f"warning: gave up after {attempts}, and the text is not valid: {last}\n"
        "  help: raise --max-attempts, or put the schema in the prompt"
    )


def _overruled(result: Generation) -> Iterator[str]:
    for each in result.overruled[:_MAX_SHOWN]:
        before = result.reply[max(each.offset - _CONTEXT, 0) : each.offset]
        place = f" after {before!r}" if before else ""
        yield (
            f"note: {each.line}:{each.column}: the model wanted {each.wanted!r}{place}, "
            f"and got {each.got!r}: the grammar refused {each.removed:.0%} of its probability"
        )
    if (more := len(result.overruled) - _MAX_SHOWN) > 0:
        yield f"note: and at {more} more place{'s' * (more > 1)}, which --json lists"
