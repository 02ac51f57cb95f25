import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import gbnf_generator

from tsgbnf import convert
from tsgbnf.lint import Settings, lint_file, lint_gbnf
from tsgbnf.lint.codes import CODES, GROUPS, TARGETS, reference_page

ROOT = Path(__file__).parents[2]
EXAMPLES = [code for code in CODES.values() if code.bad and not code.id.startswith("G7")]


def names(gbnf, **options):
    return [finding.name for finding in lint_gbnf(gbnf, settings=Settings(**options))]


def chain(levels, body, last='"c"'):
    rules = "".join(f"s{at} ::= {body.format(f's{at + 1}')}\n" for at in range(levels))
    return f"root ::= s0\n{rules}s{levels} ::= {last}\n"


@pytest.mark.parametrize("code", EXAMPLES, ids=lambda code: code.name)
def test_the_examples_of_each_code(code):
    assert code.name in names(code.bad, targets=code.targets[:1])
    assert names(code.good, targets=code.targets[:1]) == []


def test_the_page_of_codes_is_current():
    assert all(code.id[:2] in GROUPS for code in CODES.values())
    page = ROOT / "docs" / "lint-codes.md"
    assert page.read_text(encoding="utf-8") == reference_page(), f"tsgbnf rule --all > {page}"


@pytest.mark.parametrize(
    ("gbnf", "expected"),
    [
        ('\ufeffroot ::= "a"', ["byte-order-mark"]),
        ('root ::= "a"\0', ["not-analysed", "nul-character"]),
        ("", ["no-root"]),
        ("root ::= " + "(" * 257 + '"a"' + ")" * 257, ["nesting-too-deep", "not-analysed"]),
        ("root ::= " + '("a" ' * 256 + ")" * 256, []),
        (chain(255, "{}"), []),
        (chain(256, "{}"), ["chain-too-deep"]),
        (chain(3000, '"a" {}'), []),
        (chain(40, '{0} "a" | {0} "b"'), ["slow-load"] * 2),
        (chain(8, '{0} "a" | {0} "b"'), ["many-stacks"]),
        (chain(4, '{0} "a" | {0} "b"'), []),
        ("root ::= [" + "".join(chr(0x4E00 + 2 * at) for at in range(201)) + "]", ["large-class"]),
        (f'root ::= "{"a" * 1000}"{{1999}}', ["not-analysed"]),
        ("root ::= " + '"a"{1,1999} ' * 1000, []),
        ('root ::= "a"\nlost ::= lost "a" | "b"', ["left-recursion", "unused-rule"]),
        ('root ::= gone{0} a\na ::= "a"', ["undefined-rule"]),
        ('root ::= "a" gone{0}', []),
        ('root ::= a\na ::= "(" b\nb ::= "[" a', ["endless-rule"]),
        ('root ::= ("a" | "b")+ "c" | ("a" | "b")+ "c"', ["duplicate-alternative"]),
        ('root ::= "a" | "a"{2}', []),
        ('root ::= "a" | "a" "," root', ["open-ending"]),
        ('root ::= "a" ws "b"\nws ::= (" " ws)?', ["unbounded-whitespace"]),
        (r'root ::= [^aeiou] [^"\\\n] [^a-z0-9] [^abcABC] [|ab]', []),
        ("root ::= [^```] [^END] [yes|no]", ["class-as-phrase"] * 3),
        (r"root ::= [^\x00-\U0010FFFF]", ["empty-class"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_findings(gbnf, expected):
    assert sorted(names(gbnf)) == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_several_syntax_errors_in_one_run(ending):
    found = lint_gbnf((ROOT / "fixtures/gbnf/faulty/syntax.gbnf").read_text().replace("\n", ending))
    assert [(f.line, f.column, f.name) for f in found] == [
        (2, 23, "underscore-in-name"),
        (3, 8, "leading-bar"),
        (4, 1, "missing-definition"),
        (5, 23, "bad-escape"),
        (6, 14, "unclosed-literal"),
        (7, 10, "unbalanced-group"),
        (8, 11, "unexpected-character"),
        (9, 9, "undefined-rule"),
    ]


def test_a_cycle_is_shown_with_what_hides_it():
    (found,) = lint_file(ROOT / "fixtures/gbnf/faulty/left-recursive.gbnf")
    assert found.message == "`e` can start with itself: e -> op -> e"
    (found,) = lint_gbnf('root ::= a | "x"\na ::= n (root "!")\nn ::= "b"?')
    assert "root -> a -> root, since `n` can be empty" in found.message


def test_a_target_hears_only_of_its_own_limits():
    gbnf = 'root ::= my_sum "\\f"\nmy_sum ::= my_sum "+"\n  | "1"'
    assert names(gbnf, targets=("xgrammar",)) == []
    assert names(gbnf, targets=("llguidance",)) == ["bad-escape", "leading-bar"]
    assert "left-recursion" in names(gbnf, targets=TARGETS)


@pytest.mark.parametrize(
    ("gbnf", "left"),
    [
        ('root ::= "a"\nb ::= "b" # tsgbnf: ignore[G402]\nc ::= "c"', [3]),
        ('root ::= "a"\n# tsgbnf: ignore[G5, unused-rule] kept\nb ::= "b"\nc ::= "c"', [4]),
        ('root ::= "a"\nb ::= "b"\nc ::= "c" # tsgbnf: ignore-file[G4]', []),
        ('root ::= "a"\nb ::= "b" # tsgbnf: ignore[G401]', [2]),
        ('root ::= "a"\nb ::= "# tsgbnf: ignore[G402]"', [2]),
    ],
)
def test_comments(gbnf, left):
    assert [finding.line for finding in lint_gbnf(gbnf)] == left
    assert [finding.line for finding in lint_gbnf(gbnf.replace("\n", "\r\n"))] == left


def test_the_clean_fixtures_are_clean():
    paths = list((ROOT / "fixtures/gbnf/clean").iterdir())
    assert paths
    assert [finding for path in paths for finding in lint_file(path)] == []


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 10**9), st.sampled_from([TARGETS, TARGETS[1:2], TARGETS[2:]]))
def test_fuzzing_gives_only_findings(seed, targets):
    rng = random.Random(seed)
    gbnf = gbnf_generator.mutate(gbnf_generator.well_formed(rng), rng)
    for finding in lint_gbnf(gbnf, settings=Settings(targets=targets)):
        assert (1, 1) <= (finding.line, finding.column) <= (finding.end_line, finding.end_column)
        assert finding.source in gbnf
        assert finding.remedy
        assert finding.message.isprintable()


@pytest.mark.parametrize(
    ("loop", "is_slow"),
    [
        ("[^>]{0,300}", False),
        ('([^>&] | "&" [a-z]{4})*', False),
        ('([^>&] | "&" [a-z]){0,99}', True),
        ('([^>&] | "&" ([a-z] | "1"))*', True),
        ("(letter | [0-9])?", False),
        ("letter*", True),
    ],
)
def test_the_loops_that_are_slow_in_xgrammar(loop, is_slow):
    gbnf = f'root ::= "<" {loop} ">" letter\nletter ::= [^>&] | "&" [a-z]? ";"'
    assert ("xgrammar-slow-loop" in names(gbnf, targets=("xgrammar",))) == is_slow


@pytest.mark.parametrize(
    ("language", "target", "expected"),
    [
        ("json", "llama.cpp", []),
        ("example", "llama.cpp", ["xgrammar-slow-whitespace"]),
        ("example", "xgrammar", []),
    ],
)
def test_slow_shapes_in_our_own_output(language, target, expected):
    found = names(convert(language, target=target).gbnf, targets=("xgrammar",))
    assert sorted({name for name in found if "slow" in name}) == expected
