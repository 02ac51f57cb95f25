"""The Lark front end, with Lark's own dynamic Earley parser as the judge."""

import itertools
import random
import re
from pathlib import Path

import lark
import pytest
from click.testing import CliRunner
from support.grammars import said

import tsgbnf
from tsgbnf.cli import main
from tsgbnf.errors import GrammarError, LimitError, TsgbnfError
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime import Recognizer
from tsgbnf.verify.sentences import SentenceWriter

FIXTURES = Path(__file__).parents[2] / "fixtures" / "lark"
SHORT_TEXTS = ["".join(t) for n in range(5) for t in itertools.product("ab ", repeat=n)]


@pytest.fixture
def convert(tmp_path):
    def run(text, **options):
        (tmp_path / "sample.lark").write_bytes(text.encode())
        return tsgbnf.convert(tmp_path / "sample.lark", **options)

    return run


def lark_judge(text):
    parser = lark.Lark(text, parser="earley", lexer="dynamic", ambiguity="forest")

    def accepts(sample):
        try:
            parser.parse(sample)
        except lark.UnexpectedInput:
            return False
        except RuntimeError as error:  # it found several parses, and fails to join them
            assert "multiple start symbol items" in str(error)
        return True

    return accepts


def sentences_and_edits(gbnf, count, rng):
    for text in SentenceWriter(parse(gbnf)).sentences(count, 0, stretch=0.2):
        if len(text) < 60:  # Lark takes seconds over a longer one that is ambiguous
            at = rng.randrange(len(text) + 1)
            yield from (text, text[:at] + text[at + 1 :], text.replace(" ", ""))
            yield text[:at] + rng.choice(text + " ") + text[at:]


def random_pattern(rng, depth=3):
    def inner():
        return random_pattern(rng, depth - 1)

    kind = rng.randrange(10) if depth else 0
    if kind < 2:
        return rng.choice(["a", "b", "a", "b", " ", "[ab]", ".", "[^a]", "ab"])
    if kind < 5:
        return inner() + inner()
    if kind < 6:
        return f"(?:{inner()}|{inner()})"
    if kind < 9:
        return f"(?:{inner()}){rng.choice(['*', '+', '?', '{0,2}', '{2,}'])}" + "?" * (kind == 8)
    looks = [f"(?={inner()})", f"(?!{inner()})", "(?<=a)", "(?<![b ])", r"\b", r"\B", "^", "$"]
    return rng.choice(looks)


def random_grammar(rng):
    def terminal():
        while lark.utils.get_regexp_width(pattern := random_pattern(rng))[0] == 0:
            pass
        return f"/{pattern}/"

    def way():
        items = rng.choices(["start", "x", "y", *"ABCAB", '"a"', '"b"', '" "'], k=rng.randrange(4))
        return " ".join(item + rng.choice(["", "", "", "", "?", "*", "+"]) for item in items)

    lines = [
        f"{n}: {' | '.join(way() for _ in range(rng.randint(1, 3)))}" for n in ("start", *"xy")
    ]
    lines += [f"{name}: {terminal()}" for name in "ABC"]
    lines += rng.choice([[], [], ['%ignore " "'], ["%ignore / +/"], ["%ignore C"]])
    return "\n".join(lines) + "\n"


def check_random_grammar(convert, seed):
    """Whether the grammar had a text to compare."""
    rng = random.Random(seed)
    text = random_grammar(rng)
    try:
        theirs = lark_judge(text)
    except lark.GrammarError:
        return False  # and it is read as llguidance's
    try:
        gbnf = convert(text).gbnf
    except GrammarError as error:
        assert "no text matches" in error.cause, text
        assert not any(map(theirs, SHORT_TEXTS)), text
        return False
    ours = Recognizer(gbnf).accepts
    texts = {*SHORT_TEXTS, *(t[:9] for t in sentences_and_edits(gbnf, 5, rng))}
    assert [t for t in sorted(texts) if ours(t) != theirs(t)] == [], text
    return True


def test_random_grammars_agree_with_lark(convert):
    assert sum(check_random_grammar(convert, seed) for seed in range(25)) >= 15


def test_random_terminals_end_where_re_ends_them(convert):
    rng, compared = random.Random(0), 0
    texts = ["".join(t) for n in range(5) for t in itertools.product("ab \n", repeat=n)]
    while compared < 100:
        pattern = random_pattern(rng, 4)
        if lark.utils.get_regexp_width(pattern)[0]:
            ours = Recognizer(convert(f'start: /[ab]/? /{pattern}/ /[b \\n]/* | "!"\n').gbnf)
            for text in texts:
                starts = [0, 1] if text[:1] in ("a", "b") else [0]
                matches = filter(None, (re.compile(pattern).match(text, at) for at in starts))
                expected = any("a" not in text[match.end() :] for match in matches)
                assert ours.accepts(text) == expected, (pattern, text)
            compared += 1


USERS = {
    "json": (['{"a": [1.5e3, "x\\"y"], "b": null}\n', "[]"], ["[1 2]", '"a\nb"', '{"a"}']),
    "sql": (
        [
            "SELECT a, count(*) AS n FROM t x LEFT JOIN u ON x.id = u.id -- why\nGROUP BY a;",
            "select*from(select 'it''s' from t)where not a in (1,2.5)or b is null",
            "SELECTa FROMt",
        ],
        ["SELECT aFROM t", "SELECT a -- FROM t", "SELECT 'a''b FROM t"],
    ),
    "xml": (
        ['<?xml version="1.0"?>\n<a bé="1"/>', "<a><!-- < -->&lt;<![CDATA[]]]></a>"],
        ["<xmla/>", "<a><!-- --> < --></a>", "<a b='1'c='2'/>"],
    ),
    "smiles": (["CC(=O)Oc1ccccc1C(=O)O", "[13C@@H](Cl)Br.[Na+]"], ["C(", "C%1", "Cll"]),
    "planning": (
        [
            "(unstack a b) ; first\n(put-down a)",
            "(define (problem p) (:objects a b - block) (:init (on a b)) (:goal (not (on ?x b))))",
        ],
        ["(stack ab)", "(pick-upa)", "(pick-up a)" * 61],
    ),
}


@pytest.mark.parametrize("name", USERS)
def test_users_grammars_agree_with_lark(name, judge):
    path = FIXTURES / f"{name}.lark"
    conversion, theirs = tsgbnf.convert(path), lark_judge(path.read_text())
    valid, invalid = USERS[name]
    assert all(map(theirs, valid)) and not any(map(theirs, invalid))
    verdicts = {t: theirs(t) for t in sentences_and_edits(conversion.gbnf, 8, random.Random(0))}
    judge(
        conversion,
        accepts=[*valid, *(text for text in verdicts if verdicts[text])],
        rejects=[*invalid, *(text for text in verdicts if not verdicts[text])],
    )
    assert not said(conversion, "wider") and not said(conversion, "narrower")


@pytest.mark.parametrize(
    ("grammar", "accepts", "rejects"),
    [
        ('start: /[a-z]+/ "a"? "!"', ["ba!"], ["!"]),
        ('start: /[a-z]+/ "a" | "!"', ["!"], ["ba"]),  # the match is never given back
        ("start: /a|ab/", ["a"], ["ab"]),  # the first alternative, not the longest
        ('start: A\nA: "a" | "ab"', ["a", "ab"], []),  # Lark sorts these by length
        (r'start: /\d+(\.\d+)?/ "." /\w/', ["1.x", "1.5.5", "\u0661.é"], ["1.5", "1.-"]),
        (r"start: /\s/ /(?a:\w)/", ["\x1ca", "\xa0a"], [" é", "\ufeffa"]),
        ('start: "k"i "ß"i', ["\u212aß", "K\u1e9e"], ["kss"]),
        ('start: "a" /b$/ "\\n"*', ["ab", "ab\n"], ["ab\n\n"]),
        ('start: "a" _W "b"\n_W: " "\n%ignore _W', [" a  b "], ["ab"]),
        ('start: "a" "b"\n%import common.C_COMMENT\n%ignore C_COMMENT', ["a/*\n*/b"], ["a/**/*/b"]),
        ('start: "a"*\n%ignore " "', ["", " ", "a a"], ["b"]),
        ('start.2: a\na: "a"\n%extend a: "b"\n%override start: a a', ["ab"], ["a"]),
    ],
)
def test_terminals_match_as_in_lark(convert, judge, grammar, accepts, rejects):
    theirs = lark_judge(grammar + "\n")
    assert all(map(theirs, accepts)) and not any(map(theirs, rejects))
    judge(convert(grammar), accepts, rejects)


@pytest.mark.parametrize(
    ("grammar", "error", "message"),
    [
        ("start: A\nA: /(a)\\1/", GrammarError, r"lark:2: terminal `A`: it has a backreference"),
        ("start: /a(?<!ba)/", GrammarError, "look-behind that is not one character"),
        ("start: /(?>a)/", GrammarError, "atomic group"),
        ("start: /a++/", GrammarError, "possessive"),
        ("start: /(a)?(?(1)b|c)/", GrammarError, "conditional group"),
        ("start: /(?=a)a*/", GrammarError, "empty text"),
        ("start: /a(/", GrammarError, "not a valid pattern"),
        ("start: A\nA: /a(/ | /b/", GrammarError, "Lark cannot load it"),
        ("start: _INDENT\n%declare _INDENT", GrammarError, "`_INDENT` comes from `%declare`"),
        ("start: missing", GrammarError, "missing"),
        ('begin: "a"', GrammarError, "no rule `start`"),
        ("", GrammarError, "no rule `start`"),
        ("start: %json {}", GrammarError, "lark:1:8: an inline JSON schema"),
        ('start: "a"\n  | ("b"\n', GrammarError, "lark:2:9: Lark cannot load it"),
        ('// b\nstart: "b" b', GrammarError, "lark:2:12: .*'b' used but not defined"),
        ('start: a\na: "a"\na: "b"', GrammarError, "lark:3:1: .*more than once"),
        ("start: A\n%import nowhere.A", GrammarError, "Lark cannot load it"),
        ('start: /a+/ "a"', GrammarError, "no text matches"),
        ('start: "a" start', GrammarError, "no text matches"),
        ("start: " + '"a"? "b"? ' * 20, LimitError, "20,000 alternatives"),
        ('start: ("a" | "b")~40', LimitError, "20,000 alternatives"),
        ("start: /(a{1000}){1000}/", LimitError, "50,000 steps"),
        ("start: " + "(" * 5000 + '"a"' + ")" * 5000, LimitError, "too deep"),
        (
            'start: T15\nT0: "a"\n' + "".join(f"T{n + 1}: T{n} T{n}\n" for n in range(15)),
            LimitError,
            "20,000 parts",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_cause(convert, grammar, error, message):
    with pytest.raises(error, match=message) as caught:
        convert(grammar)
    assert "sample.lark" in caught.value.place and caught.value.remedy


def test_imports_start_and_a_file_saved_on_windows(convert, tmp_path, judge):
    (tmp_path / "words.lark").write_text('WORD: "w"+\n')
    text = '%import .words.WORD\nstart: pair\npair: WORD "," WORD\n    | WORD'
    assert convert("\ufeff" + text.replace("\n", "\r\n")).gbnf == convert(text).gbnf
    judge(convert(text + '\nlist: pair ";"', start="list"), ["ww,w;"], ["w"])


def test_a_large_count(convert, judge):
    judge(convert("start: /[a-z]{1,700}/ /[a;]/"), ["b" * 700 + "a", "b;"], ["b" * 699 + "a"])


def test_flags_that_would_change_the_language_are_refused(convert):
    with pytest.raises(TsgbnfError, match="--max-spaces does not apply"):
        convert('start: "a"', max_spaces=3)
    with pytest.raises(TsgbnfError, match="--format does not apply"):
        convert('start: "a"', format="lark")


def test_a_large_class_is_reported(convert):
    assert said(convert("start: NAME\nNAME: /\\w+/"), "slower", "NAME")
    assert not convert("start: NAME\nNAME: /(?a:\\w)+/").report


def test_graph_reads_both_dialects(tmp_path):
    drawn = CliRunner().invoke(main, ["graph", str(FIXTURES / "sql.lark")]).output
    assert '"expr" -> "expr" [color=red' in drawn and '"atom" -> "NAME"' in drawn
    assert '"query" -> "query"' not in drawn
    (tmp_path / "tool.lark").write_text('start: item{1,3}\nitem: item "!" | WORD\nWORD: /a*/')
    drawn = CliRunner().invoke(main, ["graph", str(tmp_path / "tool.lark")]).output
    assert '"item" -> "item" [color=red' in drawn and '"item" -> "WORD"' in drawn
