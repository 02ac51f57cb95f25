import contextlib
import random
import re
import statistics
from string import ascii_lowercase

import pytest
from support import gbnf_generator, llama

from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.gbnf.parser import parse
from tsgbnf.runtime.parsing.recognizer import Recognizer
from tsgbnf.verify.sentences import SentenceWriter

# A keyword hidden in the automaton of names, as the compiler emits it.
KEYWORD = "synchronized"
TRIE = "\n".join(
    f'w{i} ::= "{letter}" w{i + 1} | [{ascii_lowercase.replace(letter, "")}] name'
    + " | after" * bool(i)
    for i, letter in enumerate(KEYWORD)
)
LANGUAGE = f"""
root ::= gap (w0 gap)+
{TRIE}
w{len(KEYWORD)} ::= [a-z] name | gap "{{" gap (w0 gap)* "}}"
name ::= [a-zà-ÿ] name | after
after ::= gap (";" | [+*] gap [0-9]+ after)
gap ::= [ \\n]{{0,40}} ("#" [^\\n]* "\\n")?
"""


def draw(gbnf, count=100, seed=0, **options):
    return list(SentenceWriter(parse(gbnf)).sentences(count, seed, **options))


def test_sentences_of_random_grammars_are_sentences():
    judged = 0
    for seed in range(150):
        gbnf = gbnf_generator.well_formed(random.Random(seed))
        with contextlib.suppress(GrammarError):  # some have no sentence
            recognizer = Recognizer(gbnf)
            for text in draw(gbnf, 2, seed, unicode=seed % 2 == 0):
                if len(text) < 60:  # the most ambiguous take cubic time
                    assert recognizer.accepts(text), (gbnf, text)
                    judged += 1
    assert judged > 100


@pytest.mark.engines
def test_llama_cpp_agrees():
    grammar = llama.Grammar(LANGUAGE)
    assert all(map(grammar.accepts, draw(LANGUAGE, 30, unicode=True)))


def test_the_seed_decides():
    assert draw(LANGUAGE, 20) == draw(LANGUAGE, 20) != draw(LANGUAGE, 20, seed=1)


def test_sentences_look_like_code():
    texts = draw(LANGUAGE)
    code = [re.sub("#.*", "#", text) for text in texts]
    tokens = [re.findall(r"\w+|\S", text) for text in code]
    assert statistics.median(len(found) - found.count("#") for found in tokens) >= 50
    everything = [token for found in tokens for token in found]
    assert everything.count(KEYWORD) > 100
    assert 0 < everything.count("#") < len(everything) / 20
    assert sum(map(len, code)) < 4 * len(everything)


def test_a_deep_corner_is_reached():
    doors = "\n".join(f'd{i} ::= "(" d{i + 1} ")" | "+" | "-" | "*" | "=" | "!"' for i in range(30))
    assert any("@" in text for text in draw(f'root ::= d0\n{doors}\nd30 ::= "@"', 200))


def test_ascii_unless_asked_or_forced():
    assert all(text.isascii() for text in draw(LANGUAGE))
    assert not all(text.isascii() for text in draw(LANGUAGE, unicode=True))
    assert set(draw('root ::= "→" [èé]', 20)) == {"→è", "→é"}


def test_a_rule_that_needs_other_characters_is_called_only_when_asked():
    grammar = 'root ::= ("a" | "(" root ")" | wide ";")+\nwide ::= [\u3000\ufeff] wide?'
    assert all(text.isascii() for text in draw(grammar, 30))
    assert not all(text.isascii() for text in draw(grammar, 30, unicode=True))


def test_a_rare_fault_is_not_hidden():
    """Words that touch, and a control character, are drawn when the grammar allows them."""
    texts = draw('root ::= ("return" " "? [x-z] ";" | "\'" [^\'] "\'" | "(" root ")")+', 200)
    assert any("returnx" in text for text in texts)
    assert any(re.search("[\x01-\x08]", text) for text in texts)


def test_grammars_with_no_usable_sentence():
    with pytest.raises(GrammarError, match="no sentence"):
        draw('root ::= "a" root')
    doubling = "\n".join(f"a{i} ::= a{i + 1} a{i + 1}" for i in range(60))
    with pytest.raises(LimitError, match="--sentences 0"):
        draw(f'root ::= a0\n{doubling}\na60 ::= "a"')
