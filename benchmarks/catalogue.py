"""Measure the catalogue's languages, or a folder of grammars that have no profile."""

import hashlib
import importlib.util
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
from catalogue_parsers import OWN_PARSERS

import tsgbnf
from tsgbnf.compiler.front.fetch import fetch_grammar
from tsgbnf.compiler.profiles.profile import bundled_profile, bundled_profiles
from tsgbnf.errors import TsgbnfError
from tsgbnf.files import read_text, write_atomically
from tsgbnf.runtime.parsing.recognizer import Recognizer
from tsgbnf.verify.measures import Report, Verifier
from tsgbnf.verify.parsers import TreeSitter, load_parser
from tsgbnf.verify.render import render
from tsgbnf.verify.samples import read_samples

RECALL_TARGET, SENTENCES_TARGET = 0.97, 0.90
FEWEST_FILES = 30
STACK_CHARACTERS = 20_000  # simulating llama.cpp is slow, so it sees only this much of the files
PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"
TABLE = re.compile(r"(?<=<!-- table -->\n).*?(?=<!-- end of table -->)", re.DOTALL)
HEAD = (
    "Language",
    "Files accepted",
    "Of those its parser takes",
    "Sentences that parse",
    "Mean stacks",
    "Peak stacks",
    "Conversion",
    "Output",
)

LABELS = ("experimental", "aliases", "notes")  # keys of a profile that change no figure

# Their grammars demand a final line break, which costs a model nothing but which a file may lack.
LINE_BASED = ("dockerfile", "gomod", "ini", "make", "requirements")


@dataclass(frozen=True)
class SecondOpinion:
    """Tree-sitter, but for the texts that it refuses and the language's own parser takes."""

    parser: TreeSitter
    takes: Callable[[str], bool]

    def __getattr__(self, name):
        return getattr(self.parser, name)

    def fault(self, text):
        fault = self.parser.fault(text)
        return None if fault and self.takes(text) else fault


@dataclass(frozen=True)
class Subject:
    name: str
    grammar: Path
    profile: str
    parser: str
    files: list[Path]


@dataclass(frozen=True)
class Result:
    files: int
    accepted: int
    accepted_as_found: int
    parsed: int
    parsed_and_accepted: int
    sentences: int
    sentences_parsed: int
    sentences_by_tree_sitter: int
    mean_stacks: float | None
    peak_stacks: int | None
    seconds: float
    mib: int
    kib: int

    @property
    def meets_targets(self):
        return (
            self.files >= FEWEST_FILES
            and self.accepted >= RECALL_TARGET * self.files
            and self.sentences_parsed >= SENTENCES_TARGET * self.sentences
        )


def built_parser(folder):
    """LIBRARY:SYMBOL for a folder with a parser.so. A file `symbol` gives another name."""
    if not (folder / "parser.so").is_file():
        return None
    symbol = read_text(folder / "symbol").strip() if (folder / "symbol").is_file() else folder.name
    return f"{folder / 'parser.so'}:{symbol}"


def catalogue_subject(name, files, parsers):
    profile = bundled_profile(name)
    if not (profile and profile.source):
        raise TsgbnfError("there is no such language", place=name, remedy="see `tsgbnf languages`")
    pin = profile.parser
    is_installed = pin and importlib.util.find_spec(pin.module.partition(".")[0])
    parser = f"{pin.module}:{pin.function}" if is_installed else None
    parser = parser or (parsers and built_parser(parsers / profile.name))
    if not parser:
        remedy = f"install {pin.wheel}" if pin else "build it, and give --parsers"
        raise TsgbnfError("there is no parser to judge with", place=name, remedy=remedy)
    grammar = fetch_grammar(name, profile.source, lambda step: click.echo(step, err=True))
    return Subject(profile.name, grammar, str(profile.path), parser, [files / profile.name])


def bare_subject(name, grammars, files):
    if not (parser := built_parser(grammars / name)):
        raise TsgbnfError("there is no parser.so", place=str(grammars / name))
    texts = files / name if files else grammars / name / "corpus"
    return Subject(name, grammars / name / "grammar.json", "none", parser, [texts] * texts.is_dir())


def convert(subject):
    """The output, CPU seconds and peak MiB of `tsgbnf convert`, with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        output, errors = Path(scratch, "out.gbnf"), Path(scratch, "errors")
        command = ["convert", subject.grammar, "--profile", subject.profile, "-q", "-o", output]
        with errors.open("w") as stream:
            child = subprocess.Popen(
                [sys.executable, "-m", "tsgbnf", *command],
                env={**os.environ, "TSGBNF_CACHE": scratch},
                stderr=stream,
            )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise TsgbnfError(f"it does not convert: {read_text(errors)}", place=subject.name)
        return read_text(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def measure(subject, sentences, seed, examples):
    gbnf, seconds, mib = convert(subject)
    found = texts = read_samples(subject.files).texts
    has_profile = subject.profile != "none"
    if has_profile and subject.name in LINE_BASED:
        texts = [replace(file, text=file.text.removesuffix("\n") + "\n") for file in found]
    parser = load_parser(subject.parser)
    verifier = Verifier(gbnf, subject.name, texts, parser, None, seed=seed, causes=examples)
    recall, drawn = verifier.recall(), verifier.sentences(sentences)
    accepted = accepted_as_found = recall.figure.passed + recall.left_out_but_accepted
    if texts != found:
        recognizer = Recognizer(gbnf, name=subject.name)
        accepted_as_found = sum(recognizer.accepts(file.text) for file in found)
    by_tree_sitter = drawn.figures[0].passed
    if has_profile and subject.name in OWN_PARSERS:
        both = SecondOpinion(parser, OWN_PARSERS[subject.name])
        again = Verifier(gbnf, subject.name, [], both, None, seed=seed, causes=examples)
        drawn = again.sentences(sentences)
    stacks = verifier.stacks(STACK_CHARACTERS)
    if examples:
        report = Report(subject.name, seed, [], recall=recall, sentences=drawn, stacks=stacks)
        click.echo(render(report), err=True)
    return Result(
        files=len(texts),
        accepted=accepted,
        accepted_as_found=accepted_as_found,
        parsed=recall.figure.total,
        parsed_and_accepted=recall.figure.passed,
        sentences=drawn.figures[0].total,
        sentences_parsed=drawn.figures[0].passed,
        sentences_by_tree_sitter=by_tree_sitter,
        mean_stacks=stacks and stacks.mean,
        peak_stacks=stacks and stacks.peak,
        seconds=seconds,
        mib=mib,
        kib=len(gbnf.encode()) >> 10,
    )


def fingerprint(subject, *settings):
    """Changes with anything that a result depends on, so that only stale ones are redone."""
    package = Path(tsgbnf.__file__).parent
    code = [f for part in ("compiler", "gbnf", "verify") for f in (package / part).rglob("*.py")]
    texts = [path for folder in subject.files for path in folder.rglob("*")]
    digest = hashlib.sha256(repr((subject.parser, settings)).encode())
    for path in (*sorted(code), Path(__file__), subject.grammar, *sorted(texts)):
        digest.update(path.read_bytes() if path.is_file() else b"")
    if subject.profile != "none":
        keys = tomllib.loads(read_text(Path(subject.profile)))
        digest.update(repr({key: keys[key] for key in keys if key not in LABELS}).encode())
    return digest.hexdigest()


def percent(passed, total):
    """Rounded down, so that 100% means all."""
    return f"{1000 * passed // total / 10:g}%" if total else "-"


def beside(figure, stricter):
    return figure if figure == stricter else f"{figure} ({stricter})"


def table(results, experimental):
    rows = [HEAD, ("---", *["--:"] * (len(HEAD) - 1))]
    rows += [
        (
            f"`{name}`" + " (experimental)" * (name in experimental),
            beside(f"{r.accepted}", f"{r.accepted_as_found}") + f" of {r.files}",
            f"{r.parsed_and_accepted} of {r.parsed}",
            beside(
                percent(r.sentences_parsed, r.sentences),
                percent(r.sentences_by_tree_sitter, r.sentences),
            ),
            "-" if r.mean_stacks is None else f"{r.mean_stacks:.1f}",
            "-" if r.peak_stacks is None else str(r.peak_stacks),
            f"{r.seconds:.1f} s",
            f"{r.kib} KiB",
        )
        for name, r in sorted(results.items())
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def summary(results):
    recalls = [r.parsed_and_accepted / r.parsed for r in results if r.parsed]
    precision = statistics.mean(r.sentences_parsed / r.sentences for r in results)
    recall = f"{statistics.mean(recalls):.1%}" if recalls else "none"
    return (
        f"The means over these {len(results)}: {recall} of the files that the parser takes, and "
        f"{precision:.1%} of sentences. No conversion took over {max(r.mib for r in results)} MiB."
    )


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=f"{__doc__}\n\nNAMES are by default all. docs/catalogue.md has the method.")
@click.argument("names", nargs=-1)
@click.option("--files", type=FOLDER, help="A folder with a folder of real files for each name.")
@click.option("--parsers", type=FOLDER, help="A folder with NAME/parser.so, where no wheel has it.")
@click.option(
    "--grammars",
    type=FOLDER,
    help="Measure these instead, with no profile: NAME/grammar.json, parser.so and corpus/.",
)
@click.option(
    "--results",
    "results_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON file that keeps the results, so that a run can stop and resume.",
)
@click.option("--sentences", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--examples", default=0, metavar="N", help="Print counter-examples of N causes.")
@click.option("--write", is_flag=True, help="Put the table in docs/catalogue.md.")
def main(names, files, parsers, grammars, results_file, sentences, seed, examples, write):
    if not (files or grammars):
        raise click.UsageError("give --files or --grammars")
    if write and (names or grammars):
        raise click.UsageError("--write needs the whole catalogue")
    catalogue = {p.name: p for p in bundled_profiles() if p.kind == "catalogue" and not grammars}
    folders = (
        sorted(path.parent.name for path in grammars.glob("*/grammar.json")) if grammars else ()
    )
    kept = json.loads(read_text(results_file)) if results_file and results_file.exists() else {}
    results, failed = {}, []
    for name in names or folders or catalogue:
        try:
            if grammars:
                subject = bare_subject(name, grammars, files)
            else:
                subject = catalogue_subject(name, files, parsers)
            key = fingerprint(subject, sentences, seed)
            if examples or kept.get(subject.name, {}).get("fingerprint") != key:
                click.echo(f"measuring {subject.name}", err=True)
                result = measure(subject, sentences, seed, examples)
                kept[subject.name] = {"fingerprint": key, "result": asdict(result)}
                if results_file:
                    write_atomically(results_file, json.dumps(kept, indent=1))
            results[subject.name] = Result(**kept[subject.name]["result"])
        except TsgbnfError as error:
            click.echo(f"error: {error}", err=True)
            failed.append(name)
    experimental = {name for name, profile in catalogue.items() if profile.experimental}
    text = f"{table(results, experimental)}\n{summary(results.values())}\n" if results else ""
    click.echo(text, nl=False)
    short = {name for name, result in results.items() if not result.meets_targets}
    mislabelled = sorted((short ^ experimental) & results.keys() & catalogue.keys())
    for name in mislabelled:
        click.echo(f"{name}: set `experimental = {json.dumps(name in short)}`", err=True)
    if failed:
        click.echo(f"not measured: {', '.join(failed)}", err=True)
    if failed or mislabelled:
        raise SystemExit(1)
    if write:
        write_atomically(PAGE, TABLE.sub(lambda _: text, read_text(PAGE)))


if __name__ == "__main__":
    main()
