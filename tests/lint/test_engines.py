"""The linter's claims about each engine, put to that engine."""

import pytest

from tsgbnf.lint import Settings, lint_gbnf
from tsgbnf.lint.codes import CODES

pytestmark = pytest.mark.engines

BODIES = [
    *(f'"\\{letter}"' for letter in "'?abfve^-[]/d"),
    *(f"[\\{letter}]" for letter in "'f-[]/d"),
    *['("a"|)', '| "a"', "()", '("a" | "")', '"a"{0} "b"', '"a"{,2}', '"a"??', '"a"{2}?', "."],
    *['"a\nb"', "[a\nb]", '"\t"', "[\t]", r'"\u00e9"', r'"\u1000"', r'"\U00004E2D"', "[z-a]"],
    *[r"[a-\uD800]", '"a"{3000}', '"a"\n "b"', '"a"\n | "b"', "<[7]>", 'root "a" | "b"'],
    *['"a"\nroot ::= "b"', '("a" | "")*', 'aB a-b\naB ::= "a"\na-b ::= "b"'],
    *(
        f"{one} {other}\n{one} ::= {first}\n{other} ::= {second}"
        for one, other in [("num", "NUM"), ("NUM", "num"), ("aB", "a-b"), ("Start", "num")]
        for first in ('"a"', f'"a" {one}?', '"a" root?')
        for second in ('"b"', f'"b" {other}?')
    ),
    *(f'{name}\n{name} ::= "a"' for name in ["a_b", "true", "Token", "start", "Start", "1a"]),
]


def has_errors(gbnf, target):
    found = lint_gbnf(gbnf, settings=Settings(targets=(target,)))
    return any(finding.severity == "error" for finding in found)


def test_load_errors_agree_with_llama_cpp():
    from support import lint_agreement

    outcomes, wrong = lint_agreement.compare(range(300), seconds=0.5)
    assert wrong == []
    assert min(outcomes["loads"], outcomes["refuses"]) > 100
    assert outcomes["hangs"] + outcomes["crashes"] > 0


def test_the_examples_load_as_their_codes_say():
    from support.lint_agreement import LOAD_CODES, load

    for code in CODES.values():
        if code.bad and code.id < "G604":
            assert (load(code.bad, 0.5) == "loads") != code.id.startswith(LOAD_CODES), code.name
            assert load(code.good, 0.5) == "loads", code.name


def test_llama_cpp_fails_later_where_the_codes_say(monkeypatch):
    from support import llama

    monkeypatch.setenv("GGML_NO_BACKTRACE", "1")
    for name, text in [("latent-left-recursion", "=1"), ("split-token-list", "\x01a")]:
        limits = {"seconds": 1, "memory_mib": 256}
        assert llama.isolated(CODES[name].bad, [text], **limits).status in ("crashed", "timeout")
        assert llama.isolated(CODES[name].good, [text], **limits).verdicts == ["accepted"]


def test_errors_agree_with_xgrammar():
    import xgrammar

    def refuses(gbnf):
        try:
            xgrammar.Grammar.from_ebnf(gbnf)
        except RuntimeError:
            return True
        return False

    grammars = [f"root ::= {body}\n" for body in BODIES]
    assert [g for g in grammars if refuses(g) != has_errors(g, "xgrammar")] == []


def test_errors_agree_with_llguidance():
    from llguidance import LLMatcher
    from llguidance.gbnf_to_lark import gbnf_to_lark

    def refuses(gbnf):
        try:
            lark = gbnf_to_lark(gbnf)
        except Exception:  # it raises that very class
            return True
        return bool(LLMatcher.validate_grammar(LLMatcher.grammar_from_lark(lark)))

    grammars = [f"root ::= {body}\n" for body in BODIES if body != "."]  # it misreads that one
    assert [g for g in grammars if refuses(g) != has_errors(g, "llguidance")] == []


def test_llguidance_lexes_greedily():
    from llguidance import LLMatcher, LLTokenizer, grammar_from

    def accepts(gbnf):
        matcher = LLMatcher(LLTokenizer("byte"), grammar_from("gbnf", gbnf), log_level=0)
        return matcher.consume_tokens(list(b"cats")) and matcher.is_accepting()

    assert not accepts(CODES["greedy-lexeme"].bad)
    assert accepts(CODES["greedy-lexeme"].good)
