"""Read a profile: the TOML file that holds what is particular to one language."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NoReturn

from tsgbnf.compiler.front.fetch import Pin
from tsgbnf.errors import ProfileError, did_you_mean
from tsgbnf.files import read_text

VERSION = 1
BUNDLED = Path(__file__).parents[2] / "grammars"
KINDS = ("tuned", "catalogue")

_TEXTS, _WORDS, _RULES, _LISTS, _PARTS, _PART = "list", "words", "rules", "lists", "parts", "part"
SCANNER, LARK = "scanner.", "lark."

_LAYER = {
    "word": str,
    "extras": str,
    "drop": _TEXTS,
    "reserved": _WORDS,
    "contextual": _WORDS,
    "line_breaks": str,
    "rules": _RULES,
}
_TUNING = {
    **dict.fromkeys(("exact_brackets", "exact_recursion", "conflict_budget", "copies"), int),
    "words_apart": bool,
}
# What `--schema` needs. The compiler does not look at it.
_DIALECT = {
    **dict.fromkeys(("engine", "case", "keywords", "namespace", "hidden_columns", "values"), str),
    **dict.fromkeys(("functions", "table_functions", "row_functions", "table", "column"), str),
    **dict.fromkeys(("reference", "owner", "function", "table_function"), str),
    "bare_words": str,
    **dict.fromkeys(("quotes", "cores", "sources", "clauses", "aliases", "derived"), _TEXTS),
    **dict.fromkeys(("defines", "opens", "quoted_texts"), _TEXTS),
    **dict.fromkeys(("exact_tables", "keywords_after_dot", "digits_first"), bool),
}
_SCHEMA: dict[str, Any] = {
    "version": int,
    "grammar": str,
    "extends": str,
    "aliases": _TEXTS,
    "kind": str,
    "experimental": bool,
    "fence": str,
    "unsupported": str,
    "notes": _TEXTS,
    "source": {key.name: str for key in fields(Pin)},
    "parser": dict.fromkeys(("wheel", "module", "function"), str),
    "scanner": _LAYER,
    "lark": _LAYER,
    **_LAYER,
    "limit": _LISTS,
    "spelt_out": _PARTS,
    "entry": _RULES,
    "entry_drop": _LISTS,
    "tuning": _TUNING,
    "loose_tuning": _TUNING,
    "schema": _DIALECT,
}
_EXPECTED = {
    str: "a string",
    int: "a whole number, not negative",
    bool: "true or false",
    _TEXTS: "a list of strings",
    _WORDS: "a list of words, or a string in the rule notation",
    _PART: "a string in the rule notation, or a list of pairs of them",
}
# What the values of a table with keys of any name must be.
_VALUES = {_RULES: str, _LISTS: _TEXTS, _PARTS: (_PART,), (_PART,): _PART}
_SHA256 = (r"[0-9a-f]{64}", "the 64 hex digits that sha256sum prints")
# These go into a command, a URL and a file name.
_PIN_FORMS = {
    "npm": (r"(@\w[\w.-]*/)?\w[\w.-]*@\d[\w.+-]*", "tree-sitter-json@0.24.8"),
    "pypi": (r"\w[\w.-]*==\d[\w.+!]*", "tree-sitter-json==0.24.8"),
    "pypi_sha256": _SHA256,
    "sha256": _SHA256,
    "repository": (r"\w[\w.-]*/\w[\w.-]*", "tree-sitter/tree-sitter-json"),
    "commit": (r"[0-9a-f]{40}|v\d+(\.\d+)*", "the 40 hex digits of a commit, or a tag like v1.2"),
    "commit_sha256": _SHA256,
}
_ALIASES = re.compile(r"^aliases = \[[^\]]*\]", re.MULTILINE)
_KEYS = re.compile(
    r"""'''.*?'''|\"\"\".*?\"\"\"|^[ \t]*\[(?P<table>[\w. "'-]+)\]|^[ \t]*(?P<key>[\w. "'-]+)=""",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class ParserPin:
    wheel: str = ""
    module: str = ""
    function: str = "language"


@dataclass(frozen=True)
class Layer:
    """Changes to a grammar, still in the rule notation."""

    path: Path
    lines: Mapping[str, int]
    prefix: str  # of its keys in the file: SCANNER, LARK or ""
    word: str | None = None
    extras: str | None = None
    drop: list[str] = field(default_factory=list)
    reserved: list[str] | str = field(default_factory=list)
    contextual: list[str] | str = field(default_factory=list)
    line_breaks: str | None = None
    rules: Mapping[str, str] = field(default_factory=dict)

    def place(self, key: str) -> str:
        return _place(self.path, self.lines, self.prefix + key)

    @property
    def is_bundled(self) -> bool:
        return self.path.parent == BUNDLED


@dataclass(frozen=True)
class Part:
    """`old`, in `rule`, spells out a source rule. Dropping that one puts `new` in its place."""

    rule: str
    old: str
    new: str
    place: str


@dataclass(frozen=True)
class Profile:
    """`layers` apply in order. Each one's prefix says when."""

    name: str
    path: Path
    lines: Mapping[str, int]
    layers: tuple[Layer, ...]
    grammar: str = ""
    extends: str = ""
    aliases: tuple[str, ...] = ()
    kind: str = "tuned"
    experimental: bool = False
    fence: str = ""
    unsupported: str = ""
    notes: tuple[str, ...] = ()
    source: Pin | None = None
    parser: ParserPin | None = None
    limit: Mapping[str, list[str]] = field(default_factory=dict)
    spelt_out: Mapping[str, tuple[Part, ...]] = field(default_factory=dict)
    entry: Mapping[str, str] = field(default_factory=dict)
    entry_drop: Mapping[str, list[str]] = field(default_factory=dict)
    tuning: Mapping[str, int] = field(default_factory=dict)
    loose_tuning: Mapping[str, int] = field(default_factory=dict)
    schema: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    def place(self, key: str) -> str:
        return _place(self.path, self.lines, key)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def bundled_profiles() -> list[Profile]:
    return [read_profile(BUNDLED / f"{name}.toml") for name in bundled_names()]


def bundled_profile(name: str) -> Profile | None:
    """By its name or an alias, in any case."""
    stem = name if name in bundled_names() else known_names().get(name.lower())
    return read_profile(BUNDLED / f"{stem}.toml") if stem else None


@functools.cache
def known_names() -> Mapping[str, str]:
    """Each name and alias, with its profile. Parsing every profile whole would slow each start."""
    aliases = {
        alias: name
        for name in bundled_names()
        for line in _ALIASES.findall(read_text(BUNDLED / f"{name}.toml").partition("\n[")[0])
        for alias in tomllib.loads(line)["aliases"]
    }
    return aliases | {name: name for name in bundled_names()}


def read_profile(path: Path) -> Profile:
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        place = f"{path}:{line[1] if line else text.rstrip().count(chr(10)) + 1}"
        remedy = "mend it; a rule is easiest inside ''' quotes"
        raise ProfileError(f"invalid TOML: {error}", place=place, remedy=remedy) from None
    return _Reader(path, _key_lines(text)).profile(table)


def profile_of(table: Mapping[str, Any]) -> Profile:
    """From what tomllib makes of a file. A value is not stored, so it needs no version."""
    return _Reader(Path("<profile>"), {}).profile({"version": VERSION, **table})


def _key_lines(text: str) -> dict[str, int]:
    lines: dict[str, int] = {}
    table, line, counted = "", 1, 0
    for found in _KEYS.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        name = re.sub(r"""[ "']""", "", found["table"] or found["key"] or "")
        lines.setdefault(name if found["table"] else table + name, line)
        table = f"{name}." if found["table"] else table
    return lines


def _place(path: Path, lines: Mapping[str, int], key: str) -> str:
    nearest = key
    while nearest and nearest not in lines:
        nearest = nearest.rpartition(".")[0]
    return f"{path}:{lines[nearest] if nearest else 1}: {key}"


@dataclass
class _Reader:
    path: Path
    lines: Mapping[str, int]

    def fail(self, key: str, cause: str, remedy: str) -> NoReturn:
        raise ProfileError(cause, place=_place(self.path, self.lines, key), remedy=remedy)

    def profile(self, table: dict[str, Any]) -> Profile:
        if (version := table.get("version")) != VERSION:
            cause = f"this release reads version {VERSION}, and the profile has {version!r}"
            self.fail("version", cause, f"put `version = {VERSION}` first, or upgrade tsgbnf")
        self.check(table, _SCHEMA, "")
        if table.get("kind") not in (None, *KINDS):
            self.fail("kind", f"`{table['kind']}` is not a choice", 'give "tuned" or "catalogue"')
        base = self.base(table.get("extends"))
        layers = (
            self.layer(table.get("scanner", {}), SCANNER),
            self.layer(table, ""),
            self.layer(table.get("lark", {}), LARK),
        )
        return Profile(
            name=self.path.stem,
            path=self.path,
            lines=self.lines,
            layers=base.layers + layers,
            grammar=table.get("grammar", base.grammar),
            extends=base.name,
            aliases=tuple(table.get("aliases", ())),
            kind=table.get("kind", base.kind),
            experimental=table.get("experimental", base.experimental),
            fence=table.get("fence", base.fence),
            unsupported=table.get("unsupported", ""),
            notes=(*base.notes, *table.get("notes", ())),
            source=self.pin(table["source"]) if "source" in table else base.source,
            parser=ParserPin(**table["parser"]) if "parser" in table else base.parser,
            limit={**base.limit, **table.get("limit", {})},
            spelt_out=self.spelt_out(table.get("spelt_out", {}), base),
            entry={**base.entry, **table.get("entry", {})},
            entry_drop={**base.entry_drop, **table.get("entry_drop", {})},
            tuning={**base.tuning, **table.get("tuning", {})},
            loose_tuning={**base.loose_tuning, **table.get("loose_tuning", {})},
            schema={**base.schema, **table.get("schema", {})},
        )

    def base(self, name: str | None) -> Profile:
        base = Profile("", self.path, {}, ()) if name is None else bundled_profile(name)
        if base is None:
            remedy = did_you_mean(name or "", bundled_names(), "see `tsgbnf languages`")
            self.fail("extends", f"there is no bundled profile `{name}`", remedy)
        return base

    def layer(self, table: dict[str, Any], prefix: str) -> Layer:
        if table.get("line_breaks") not in (None, "anywhere", "in-brackets"):
            cause = f"`{table['line_breaks']}` is not a choice"
            self.fail(prefix + "line_breaks", cause, 'give "anywhere" or "in-brackets"')
        return Layer(self.path, self.lines, prefix, **{k: table[k] for k in _LAYER if k in table})

    def spelt_out(self, table: dict[str, Any], base: Profile) -> dict[str, tuple[Part, ...]]:
        found = dict(base.spelt_out)
        for name, rules in table.items():
            parts = [part for part in found.get(name, ()) if part.rule not in rules]
            for rule, value in rules.items():
                texts = [value, "@nothing"] if isinstance(value, str) else value
                place = _place(self.path, self.lines, f"spelt_out.{name}.{rule}")
                parts += [
                    Part(rule, old, new, place)
                    for old, new in zip(texts[::2], texts[1::2], strict=True)
                ]
            found[name] = tuple(parts)
        return found

    def pin(self, table: dict[str, str]) -> Pin:
        if "grammar" not in table:
            self.fail("source", "`grammar` is missing", 'add `grammar = "src/grammar.json"`')
        beside = self.path.parent / table["grammar"]
        is_packaged = "npm" in table or "pypi" in table
        if not is_packaged and (not table.get("commit") or beside.is_file()):
            return Pin(str(beside))
        needed = {"sha256", *(table.keys() & {"npm", "pypi"})}
        needed |= {"pypi_sha256"} if "pypi" in table else set()
        needed |= set() if is_packaged else {"repository"}
        for key, (form, example) in _PIN_FORMS.items():
            if (key in needed or table.get(key)) and not re.fullmatch(form, table.get(key, "")):
                self.fail(f"source.{key}", "it is missing or malformed", f"write it as {example}")
        return Pin(**table if table.get("repository") else {**table, "commit": ""})

    def check(self, value: Any, expected: Any, key: str) -> None:
        if isinstance(expected, dict) or expected in _VALUES:
            if not isinstance(value, dict):
                self.fail(key, "it must be a table", f"write `[{key}]`, with its keys below")
            for name, inner in value.items():
                inner_key = f"{key}.{name}" if key else name
                if not isinstance(expected, dict):
                    self.check(inner, _VALUES[expected], inner_key)
                elif name in expected:
                    self.check(inner, expected[name], inner_key)
                else:
                    remedy = did_you_mean(name, expected, f"use one of {', '.join(expected)}")
                    self.fail(inner_key, "there is no such key", remedy)
        elif not _fits(value, expected):
            self.fail(key, f"it is {value!r:.40}", f"give {_EXPECTED[expected]}")


def _fits(value: object, expected: object) -> bool:
    if isinstance(value, list):
        is_list = expected in (_TEXTS, _WORDS) or (expected == _PART and len(value) % 2 == 0)
        return is_list and all(isinstance(v, str) and v for v in value)
    if isinstance(value, int) and value < 0:
        return False
    return type(value) is (str if expected in (_WORDS, _PART) else expected)
