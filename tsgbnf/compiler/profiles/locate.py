"""Find the grammar and the profile that a user means."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from tsgbnf.compiler.front.fetch import fetch_grammar
from tsgbnf.compiler.front.formats import Format, named_format
from tsgbnf.compiler.profiles.profile import (
    SCANNER,
    Profile,
    bundled_profile,
    known_names,
    profile_of,
    read_profile,
)
from tsgbnf.errors import FileError, GrammarError, ProfileError, did_you_mean
from tsgbnf.files import check_path

# A bundled name, a file, or the keys of one.
ProfileSource: TypeAlias = str | Path | Mapping[str, Any] | Profile

_IN_FOLDER = ("src/grammar.json", "grammar.json")


def locate(
    source: str | Path, profile: ProfileSource | None, progress: Callable[[str], None]
) -> tuple[Path, Profile | None]:
    """The grammar's file, and its profile if the arguments name one."""
    check_path(source)
    chosen = None if profile is None else _profile(profile)
    path = Path(source)
    named = bundled_profile(source) if isinstance(source, str) and not path.is_file() else None
    if named_format(path) is Format.PROFILE:
        named = read_profile(path)
    if named and not any((path / inner).is_file() for inner in _IN_FOLDER):
        pin = (chosen and chosen.source) or named.source
        if named.unsupported and not chosen:
            cause, _, remedy = named.unsupported.partition("\n")
            raise GrammarError(cause, place=str(source), remedy=remedy.strip())
        if pin is None:
            remedy = "add one, or give the grammar as SOURCE and this file as --profile"
            raise ProfileError("there is no [source]", place=str(named.path), remedy=remedy)
        check_path(pin.grammar if pin.is_local else path)
        return fetch_grammar(named.name, pin, progress), chosen or named
    if path.is_dir():
        return _in_folder(path), chosen
    if not path.exists():
        otherwise = "give a grammar.json, its folder, or a name from `tsgbnf languages`"
        remedy = did_you_mean(str(source), known_names(), otherwise)
        raise FileError("there is no such file or language", place=str(source), remedy=remedy)
    return path, chosen


def _profile(profile: ProfileSource) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if isinstance(profile, Mapping):
        return profile_of(profile)
    named = bundled_profile(profile) if isinstance(profile, str) else None
    return named or read_profile(Path(profile))


def _in_folder(folder: Path) -> Path:
    for inner in _IN_FOLDER:
        if (folder / inner).is_file():
            return folder / inner
    nested = sorted(folder.glob(f"*/{_IN_FOLDER[0]}"))
    if len(nested) == 1:
        return nested[0]
    if nested:
        remedy = f"name one: {', '.join(str(path.parent.parent) for path in nested)}"
        raise FileError("it holds several grammars", place=str(folder), remedy=remedy)
    remedy = "run `tree-sitter generate` there, which writes src/grammar.json"
    raise FileError("it holds no grammar.json", place=str(folder), remedy=remedy)


def profile_for(grammar_name: str, path: Path | None = None) -> Profile | None:
    """The bundled profile that applies to a grammar.json by its name.

    Unrelated grammars share the names of catalogue languages, so of such a profile only the
    stand-in for a scanner applies, unless the file is the pinned one.
    """
    profile = bundled_profile(grammar_name)
    if not profile or profile.grammar != grammar_name:
        return None
    if profile.kind == "tuned" or (path and _is_pinned(path, profile)):
        return profile
    scanner = tuple(layer for layer in profile.layers if layer.prefix == SCANNER)
    if not any(layer.rules for layer in scanner):
        return None
    return replace(profile, layers=scanner, experimental=False, notes=(), parser=None, entry={})


def _is_pinned(path: Path, profile: Profile) -> bool:
    return bool(profile.source and path.is_file() and profile.source.matches(path.read_bytes()))
