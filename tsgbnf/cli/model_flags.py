"""The options that `generate`, `sample` and `validate` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tsgbnf.cli.conversion_flags import code_options, conversion_options, given_code, schema_options
from tsgbnf.cli.output import warn
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Constraint, LanguageModel, load_model
from tsgbnf.runtime.decode.decoding import DEFAULT_MAX_TOKENS, Decoding
from tsgbnf.runtime.decode.records import read_prompt
from tsgbnf.runtime.models import DTYPES
from tsgbnf.sources import load_checked

EXIT_FINDINGS = 1

_Command = Callable[..., None]
_LOADING = ("device", "dtype", "gpu_layers", "context_size", "threads")
_CODE = ("prefix", "prefix_file", "suffix", "suffix_file")
_DECODING = ("max_tokens", "temperature", "top_k", "top_p")

grammar_option = click.option(
    "--grammar",
    "-g",
    required=True,
    metavar="SOURCE",
    help="A .gbnf file, which runs unchanged, or anything else that convert takes.",
)


def model_options(temperature: float) -> Callable[[_Command], _Command]:
    """Adds the options that `prepare` reads, and those of the prompt."""
    positive, natural = click.IntRange(min=1), click.IntRange(min=0)
    options = [
        click.option(
            "--model", "-m", required=True, help="A Hugging Face name or folder, or a .gguf file."
        ),
        grammar_option,
        click.option("--prompt", "-p", help="What to ask the model."),
        click.option(
            "--prompt-file", type=click.Path(path_type=Path), help="Read the prompt from a file."
        ),
        click.option("--raw", is_flag=True, help="Do not apply the model's chat template."),
        code_options("prefix", "Code to continue. The output starts with it."),
        code_options("suffix", "Code that follows the text. The output ends with it."),
        click.option("--no-think", is_flag=True, help="Do not let a reasoning model think."),
        click.option(
            "--max-tokens",
            type=positive,
            default=DEFAULT_MAX_TOKENS,
            show_default=True,
            help="The most tokens in one text, its stop token included.",
        ),
        click.option("--seed", type=natural, help="Repeat a run exactly."),
        click.option(
            "--temperature",
            type=click.FloatRange(min=0),
            default=temperature,
            show_default=True,
            help="Lower favours likelier tokens. In generate, 0 is greedy.",
        ),
        click.option("--top-k", type=natural, default=0, help="Keep the K likeliest tokens."),
        click.option(
            "--top-p",
            type=click.FloatRange(0, 1, min_open=True),
            default=1.0,
            help="Keep the likeliest tokens that hold this much probability.",
        ),
        click.option("--device", help="transformers: cpu (the default), cuda, mps, ..."),
        click.option(
            "--dtype",
            type=click.Choice(DTYPES),
            help="transformers: float32 on the CPU and auto elsewhere, unless given.",
        ),
        click.option(
            "--gpu-layers",
            type=click.IntRange(min=-1),
            help="llama.cpp: layers to put on the GPU; -1 is all.",
        ),
        click.option(
            "--context-size",
            type=positive,
            help="The most tokens of prompt and text. For a .gguf file, 4096 unless given.",
        ),
        click.option("--threads", type=positive, help="CPU threads for the model."),
    ]

    def decorate(command: _Command) -> _Command:
        command = schema_options(conversion_options(command))
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def one_prompt(prompt: str | None, prompt_file: Path | None, options: dict[str, Any]) -> str:
    """Code to continue needs no prompt, and then gets no chat template."""
    if prompt is None and prompt_file is None and any(options[key] is not None for key in _CODE):
        options["raw"] = True
        return ""
    if prompt is not None and prompt_file is None:
        return prompt
    if prompt is None and prompt_file is not None:
        return read_prompt(prompt_file)
    raise click.UsageError("give one of --prompt and --prompt-file, or code to continue")


def prepare(
    model: str, grammar: str, raw: bool, no_think: bool, **options: Any
) -> tuple[LanguageModel, Constraint, dict[str, Any]]:
    """The model, the constraint and the decoding settings. What can fail quickly comes first."""
    loading = {name: options.pop(name) for name in _LOADING}
    decoding = {name: options.pop(name) for name in _DECODING}
    Decoding(**decoding)
    code = {name: given_code(name, options) for name in ("prefix", "suffix")}
    gbnf, checker = load_checked(grammar, say=warn, **options)
    rules = parse(gbnf, name=grammar)
    loaded = load_model(model, **loading)
    constraint = Constraint(rules, loaded.vocabulary, name=grammar, cache=True)
    settings = decoding | code | {"raw": raw, "think": not no_think, "checker": checker}
    return loaded, constraint, settings


def write(text: str) -> None:
    """As UTF-8 whatever the locale, with nothing stripped or translated."""
    click.echo(text.encode(), nl=False)
