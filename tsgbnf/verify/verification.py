"""One run of `tsgbnf verify`: choose the judges, and take the measures asked for."""

import contextlib
import importlib.util
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tsgbnf
from tsgbnf.errors import MissingExtraError
from tsgbnf.sources import is_gbnf, load_gbnf
from tsgbnf.verify.failures import JudgeError
from tsgbnf.verify.measures import Report, Verifier
from tsgbnf.verify.oracle import STANDARD_LIBRARY, Command, open_oracle
from tsgbnf.verify.parsers import TreeSitter, load_parser
from tsgbnf.verify.samples import read_samples

MEASURES = ("recall", "edits", "sentences", "unicode", "stacks")


@dataclass(frozen=True, slots=True)
class Subject:
    gbnf: str
    name: str
    pinned_parser: str | None = None
    is_tightened: bool = False  # meant to be whole files of the real language
    is_catalogued: bool = False


@dataclass(frozen=True, slots=True)
class Settings:
    parser: str | None = None
    oracle: str | None = None
    oracle_batch: str | None = None
    suffix: str | None = None
    measures: Collection[str] = MEASURES
    edits: int = 1000
    sentences: int = 1000
    causes: int = 5
    seed: int = 0


def load_subject(source: str, options: Mapping[str, Any]) -> Subject:
    """A .gbnf file as it stands, and anything else converted."""
    if is_gbnf(source):
        return Subject(load_gbnf(source), Path(source).stem)
    conversion = tsgbnf.convert(source, **options)
    pin = conversion.profile.parser if conversion.profile else None
    return Subject(
        conversion.gbnf,
        conversion.profile.name if conversion.profile else conversion.name,
        f"{pin.module}:{pin.function}" if pin and pin.module else None,
        is_tightened=bool(pin) and not (options.get("loose") or options.get("start")),
        is_catalogued=bool(conversion.profile and conversion.profile.kind == "catalogue"),
    )


def verify(
    subject: Subject,
    paths: Sequence[Path],
    settings: Settings,
    progress: Callable[[str], object] = lambda _: None,
) -> Report:
    samples = read_samples(paths, settings.suffix)
    command = _choose_oracle(subject, settings)
    parser = _choose_parser(subject, settings, has_oracle=command is not None)

    def wanted(measure: str, material: object) -> bool:
        if material and measure in settings.measures:
            progress(measure)
            return True
        return False

    with open_oracle(command, samples.suffix) if command else contextlib.nullcontext() as oracle:
        texts, edits, sentences = samples.texts, settings.edits, settings.sentences
        verifier = Verifier(
            subject.gbnf,
            subject.name,
            texts,
            parser,
            oracle,
            seed=settings.seed,
            causes=settings.causes,
        )
        return Report(
            subject.name,
            settings.seed,
            samples.unreadable,
            recall=verifier.recall() if wanted("recall", texts) else None,
            edits=verifier.edits(edits) if wanted("edits", texts and edits) else None,
            sentences=verifier.sentences(sentences) if wanted("sentences", sentences) else None,
            unicode=verifier.unicode(sentences) if wanted("unicode", sentences) else None,
            stacks=verifier.stacks() if wanted("stacks", texts) else None,
        )


def _choose_oracle(subject: Subject, settings: Settings) -> Command | None:
    if settings.oracle_batch is not None:
        return Command.parse(settings.oracle_batch, batch=True)
    if settings.oracle is None:
        needs_no_install = subject.is_tightened and subject.name in STANDARD_LIBRARY
        return Command.builtin(subject.name) if needs_no_install else None
    kind, _, language = settings.oracle.partition(":")
    if kind == "builtin":
        return Command.builtin(language or subject.name)
    return None if settings.oracle == "none" else Command.parse(settings.oracle, batch=False)


def _choose_parser(subject: Subject, settings: Settings, *, has_oracle: bool) -> TreeSitter | None:
    if settings.parser not in (None, "none"):
        return load_parser(str(settings.parser))
    usual = subject.pinned_parser or f"tree_sitter_{subject.name.replace('-', '_')}"
    module = usual.partition(":")[0]
    package = module.partition(".")[0]
    if settings.parser is None and package.isidentifier() and importlib.util.find_spec(package):
        return load_parser(usual)
    if (
        settings.parser == "none"
        or not subject.pinned_parser
        or settings.oracle
        or settings.oracle_batch
    ):
        if has_oracle:
            return None
        raise JudgeError(
            f"there is no parser to judge {subject.name} with",
            remedy="name a tree-sitter parser with --parser, or a command with --oracle",
        )
    raise MissingExtraError(package, "catalogue" if subject.is_catalogued else "parsers")
