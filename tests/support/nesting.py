"""Texts that nest one construct to any depth, from fixtures/nesting/LANGUAGE.toml.

Each table of such a file is one kind of place, such as an expression. Its `frame` is a whole file
with a hole, `§`. Each of its `nests` has a hole that takes the nest again, and at last the `core`.
`deepest` bounds the depth where the default grammar does, as for indentation.
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "fixtures" / "nesting"
LANGUAGES = sorted(path.stem for path in FOLDER.glob("*.toml"))
SHALLOW, DEEP = 4, 32


@dataclass(frozen=True)
class Nest:
    name: str
    frame: str
    nest: str
    core: str
    deepest: int

    def text(self, depth):
        text = self.core
        for _ in range(min(depth, self.deepest)):
            text = _fill(self.nest, text)
        return _fill(self.frame, text)


def _fill(template, text):
    """Every line of the text gets the indentation of a hole that starts its line."""
    indent = re.search(r"^( +)§", template, re.MULTILINE)
    return template.replace("§", text.replace("\n", "\n" + indent[1]) if indent else text)


def nests(language):
    places = tomllib.loads((FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
    assert places.pop("version") == 1
    return [
        Nest(f"{place}/{name}", table["frame"], nest, table["core"], table.get("deepest", 10**9))
        for place, table in places.items()
        for name, nest in table["nests"].items()
    ]
