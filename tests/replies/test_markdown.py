"""--markdown, judged by every engine and against a CommonMark parser."""

import random

import pytest
from markdown_it import MarkdownIt

import tsgbnf
from tsgbnf.runtime import Recognizer

GOOD, BAD = "show 1;", "show ;"


def block(code, tag="example", fence="```", indent=""):
    return "".join(f"{indent}{line}\n" for line in [fence + tag, *code.split("\n"), fence])


def test_any_number_of_blocks_among_free_text(engine):
    engine.check(
        "example",
        [
            "",
            "No code at all, but `show ;` and ``` in a line. 你好",
            f"Here:\n\n{block(GOOD)}\nUse it so:\n{block('$ run ;;', 'sh')}{block(GOOD)}Done",
            block(GOOD).rstrip("\n"),
            block(GOOD + "\n\n"),
            block(GOOD).replace("\n", "\r\n"),
            block(BAD, ""),
            block(BAD, "examples"),
            block(BAD, "exam"),
            "```example `x`\nshow ;",
            "```text\nnever closed",
            block(block(BAD), "markdown", "````"),
            block(block(BAD), "", "~~~"),
            "> " + block(BAD).replace("\n", "\n> "),
            block("# only a comment"),
            "```example\n```",
        ],
        [
            block(BAD),
            block(GOOD) + block(BAD),
            block("x", "sh") + block(BAD),
            *(block(BAD, tag) for tag in ("EXAMPLE", " example", "example title=a", "ex")),
            *(block(BAD, fence=fence) for fence in ("````", "`````", "~~~", "~~~~")),
            block(BAD).replace("\n", "\r\n"),
            "```example\nshow 1;```",
            "```example\nshow 1;\n",
            "````example\nshow 1;\n```",
            "```example\nshow 1;\n``` and more",
        ],
        markdown=True,
        tag="ex",
    )


def test_a_block_in_a_list_is_judged(engine):
    def listed(code):
        inside = block(f"{code}\n{code}", indent="   ")
        return [f"1. First:\n{inside}2. Done", f"1. {inside.lstrip()}", f"- a\n  - b\n {inside}"]

    after = "- ```sh\n  ls\n  ```\n"
    engine.check(
        "example",
        [*listed(GOOD), after + block(GOOD)],
        [*listed(BAD), after + block(BAD)],
        markdown=True,
    )


LINES = [
    *["Some prose.", "", "`a`", "``", "~~", "```a`", GOOD, GOOD, BAD],
    *["```", "````", "~~~", "~~~~", "``` ", "```sh", "````md", "~~~ text"],
    *["```example", "```example", "````Example x", "~~~example", "```examples"],
]


def test_it_agrees_with_a_commonmark_parser(engine):
    judge, code = engine.load("example", markdown=True), tsgbnf.convert("example", loose=True)
    is_valid, parser, rng = Recognizer(code.gbnf).accepts, MarkdownIt(), random.Random(0)
    verdicts = []
    for _ in range(400):
        reply = "".join(line + "\n" for line in rng.choices(LINES, k=rng.randint(1, 7)))
        blocks = [
            token
            for token in parser.parse(reply)
            if token.type == "fence" and token.info.lower().split()[:1] == ["example"]
        ]
        verdicts.append(
            all(
                is_valid(token.content)
                and token.map[1] - token.map[0] == token.content.count("\n") + 2  # it is closed
                for token in blocks
            )
        )
        assert judge(reply) == verdicts[-1], reply
    assert 100 < sum(verdicts) < 300


def test_each_language_judges_its_own_blocks(gbnf_engine, file):
    sums = file("sums.gbnf", 'root ::= ws "1" ("+" root)? ws\nws ::= " "?')
    gbnf_engine.check(
        "example",
        [block(GOOD) + block("1+1", "sums")],
        [block("1+1"), block(GOOD, "sums"), block(GOOD) + block("1+", "sums")],
        markdown=True,
        also=[sums],
    )
    with pytest.raises(tsgbnf.TsgbnfError, match="name each language once"):
        tsgbnf.convert("example", markdown=True, also="example")


@pytest.mark.parametrize(
    ("rules", "valid", "invalid"),
    [
        ('root ::= ("a" "\\n")+', ["a", "a\na", "a\n"], ["a\n\n", "aa"]),
        ('root ::= "a\\n" ws root? | "b"\nws ::= " "*', ["a", "b", "a\n b", "a\n "], ["b\n"]),
        ('root ::= "(" root ")" "\\n"? | "a" [;\\n]', ["a", "a;", "(a\n)"], ["(a)", "(a\n"]),
    ],
)
def test_the_last_line_break_may_be_the_codes_own(gbnf_engine, file, rules, valid, invalid):
    accepts, rejects = ([block(code, "toy") for code in some] for some in (valid, invalid))
    gbnf_engine.check(file("toy.gbnf", rules), accepts, rejects, markdown=True)


@pytest.mark.parametrize(
    ("rules", "is_judged"),
    [
        ('root ::= ws ("a" ws)+\nws ::= [ \\n]*', True),
        ('root ::= " "* "a" ("\\n" root)?', True),
        ('root ::= " "* "a" ("\\n" "a")*', False),
        ('root ::= "a" (" "* "\\n" " "* "a")*', False),
        ('root ::= " "* "a\\n" body\nbody ::= "END" | [a ]* "\\n" body', False),
    ],
)
def test_an_indented_block_is_free_where_indenting_matters(file, rules, is_judged):
    conversion = tsgbnf.convert(file("toy.gbnf", rules), markdown=True)
    assert Recognizer(conversion.gbnf).accepts(block("?", "toy", indent="  ")) != is_judged
    assert any(note.kind == "indented-blocks-free" for note in conversion.report) != is_judged


def test_markdown_and_thinking_add_under_ten_kilobytes():
    plain = tsgbnf.convert("example").gbnf
    tags = ["javascript", "js", "jsx", "mjs", "cjs", "node"]
    wrapped = tsgbnf.convert("example", markdown=True, think=True, tag=tags).gbnf
    assert len(wrapped.encode()) - len(plain.encode()) < 10_000


@pytest.mark.engines
def test_free_text_costs_llama_cpp_few_stacks():
    from support import llama

    grammar = llama.Grammar(tsgbnf.convert("example", markdown=True, think=True).gbnf)
    prose = "First, some words with `code` in them.\n\n1. A list\n2. of two items\n\n"
    for text in (prose, f"<think>{prose}", block("    if (a < b) {\n        run();\n    }", "c")):
        counts = grammar.stack_counts(text * 5)
        assert len(counts) == 5 * len(text)
        assert sum(counts) / len(counts) <= 4


def test_a_carriage_return_that_needs_its_line_feed_copies_no_rules(gbnf_engine, file):
    source = file("word.gbnf", 'root ::= "a" ("\\r\\n" | "\\n")?\n')
    texts = [block("a", "word"), block("a\r", "word")]
    gbnf_engine.check(source, texts, [block("a\r\r", "word")], markdown=True)
    assert "last--" not in tsgbnf.convert(source, markdown=True).gbnf
