"""A syntax oracle for HTML: a text is valid if html5lib finds no parse error in it."""

import sys
from pathlib import Path

import html5lib

_NO_FAULTS = {
    # A fragment is as good as a page.
    "expected-doctype-but-got-chars",
    "expected-doctype-but-got-end-tag",
    "expected-doctype-but-got-eof",
    "expected-doctype-but-got-start-tag",
    # The standard has since allowed an `&` that starts no reference, and `--` in a comment.
    "expected-named-entity",
    "unexpected-char-in-comment",
    "unexpected-dash-after-double-dash-in-comment",
}


def first_fault(text: str) -> str | None:
    parser = html5lib.HTMLParser()
    try:
        parser.parse(text)
    except AssertionError:
        return "the parser gave up"
    faults = (f"{code} {found.get('name', '')}" for _, code, found in parser.errors)
    return next((fault for fault in faults if fault.split()[0] not in _NO_FAULTS), None)


def main() -> None:
    for line in sys.stdin:
        fault = first_fault(Path(line.rstrip("\n")).read_bytes().decode())
        print(ascii(fault)[1:-1] if fault else "ok", flush=True)


if __name__ == "__main__":
    main()
