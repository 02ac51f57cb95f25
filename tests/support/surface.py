"""The public surface as data. Run with a release on the path, it prints that release's record:

PYTHONPATH=RELEASE python -P tests/support/surface.py RELEASE/docs > fixtures/released/surface.json
"""

import dataclasses
import enum
import importlib
import inspect
import json
import re
import sys
import tomllib
from pathlib import Path

import click

import tsgbnf
from tsgbnf.cli import COMMANDS, main
from tsgbnf.lint.codes import CODES

PACKAGES = ("tsgbnf", "tsgbnf.lint", "tsgbnf.runtime", "tsgbnf.errors", "tsgbnf.runtime.errors")
WITH_ENGINES = (
    "tsgbnf.runtime.adapters.llama_cpp:GrammarLogitsProcessor",
    "tsgbnf.runtime.adapters.transformers:GrammarLogitsProcessor",
    "tsgbnf.runtime.models.llama_cpp:LlamaCppModel",
    "tsgbnf.runtime.models.transformers:TransformersModel",
)
# Of the dataclasses, users build only this one. The others are results.
BUILT = ("Settings",)


def find(name):
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def parameters(function):
    """`*name` is given by keyword only, and `name=` may be left out."""
    marks = {"KEYWORD_ONLY": "*", "VAR_KEYWORD": "**", "VAR_POSITIONAL": "..."}
    return " ".join(
        marks.get(each.kind.name, "") + name + "=" * (each.default is not each.empty)
        for name, each in inspect.signature(function).parameters.items()
    )


def members(thing):
    """Each with its parameters, or an enumeration's value, or "". `()` is the thing itself."""
    if not inspect.isclass(thing):
        return {"()": parameters(thing)}
    if issubclass(thing, enum.Enum):
        return {each.name: each.value for each in thing}
    if issubclass(thing, Exception):
        return {base.__name__: "" for base in thing.__mro__[1:-2]}
    names = {*dir(thing), *(n for base in thing.__mro__ for n in inspect.get_annotations(base))}
    is_result = dataclasses.is_dataclass(thing) and thing.__name__ not in BUILT
    if not dataclasses.is_dataclass(thing):
        names |= set(re.findall(r"self\.(\w+)\b(?=[^=\n]* = )", inspect.getsource(thing)))
    found = {} if is_result or thing.__name__ == "Matcher" else {"()": parameters(thing)}
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(thing, name, None)
        found[name] = parameters(member) if inspect.isroutine(member) else ""
    return found


def flags(command):
    """Each spelling of a flag, with what it takes. The arguments are under ""."""
    params = main.get_command(click.Context(main), command).params
    arguments = [each for each in params if isinstance(each, click.Argument)]
    found = {"": " ".join("ARG" + "..." * (a.nargs < 0) for a in arguments if a.required)}
    for option in (each for each in params if isinstance(each, click.Option)):
        takes = "" if option.is_flag else " ".join(getattr(option.type, "choices", ["VALUE"]))
        spellings = option.opts + option.secondary_opts
        found |= dict.fromkeys(spellings, takes + " REQUIRED" * option.required)
    return found


def record(docs):
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in docs.glob("*.md"))))
    names = list(WITH_ENGINES)
    for package in PACKAGES:
        module = importlib.import_module(package)
        errors = [name for name in vars(module) if name.endswith("Error")]
        names += [f"{package}:{name}" for name in getattr(module, "__all__", errors)]
    files = sorted((Path(tsgbnf.__file__).parent / "grammars").glob("*.toml"))
    profiles = {file.stem: tomllib.loads(file.read_text()) for file in files}
    return {
        "python": {
            name: {k: v for k, v in members(find(name)).items() if {k, v} & words or k == "()"}
            for name in names
        },
        "commands": {command: flags(command) for command in COMMANDS},
        "lint codes": {code.id: code.name for code in CODES.values()},
        "entries": {name: " ".join(table.get("entry", ())) for name, table in profiles.items()},
    }


if __name__ == "__main__":
    print(json.dumps(record(Path(sys.argv[1])), indent=1))
