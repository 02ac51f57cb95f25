"""L* finds a regex from questions alone. Python's `re` answers them."""

import re
from itertools import product

import pytest

from tsgbnf.learn.regular import learn_texts


@pytest.mark.parametrize(
    ("regex", "seen"),
    [
        (r"[0-9]+\.[0-9]*(e-?[0-9]+)?", ["1.5", "2.e-3"]),
        (r'"([^"\\]|\\[\s\S])*"', ['"a"', r'"\""']),
        (r"a(-a)*", ["a"]),
    ],
)
def test_the_learnt_regex_matches_the_same_short_texts(regex, seen):
    stand_in, _ = learn_texts(lambda text: bool(re.fullmatch(regex, text)), seen)
    learnt = re.compile(stand_in.rule.strip("/"))
    texts = ["".join(text) for n in range(6) for text in product('7.e-"\\a', repeat=n)]
    assert [t for t in texts if bool(learnt.fullmatch(t)) != bool(re.fullmatch(regex, t))] == []
    assert not stand_in.doubt


def test_what_no_regex_describes_is_marked_for_a_person():
    stand_in, _ = learn_texts(lambda text: len(text) > 1 and text == text[::-1], ["abba", "aa"])
    assert stand_in.doubt
