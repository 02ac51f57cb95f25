"""`generate` and `sample` under a checker."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.table_model import SUMS, sums_model

import tsgbnf
from tsgbnf.runtime import Constraint, Objection, StopReason, Vocabulary, generate, sample
from tsgbnf.runtime.decode.checking import Advice
from tsgbnf.runtime.errors import SettingError

FREE = r"root ::= [ -~\né]+"


class Writer:
    """Has some replies in mind, each with a weight, and `|` between their tokens."""

    name, context_size = "writer", None

    def __init__(self, replies):
        spelt = {tuple(reply.encode().split(b"|")): weight for reply, weight in replies.items()}
        texts = sorted({*(bytes([n]) for n in range(256)), *(t for each in spelt for t in each)})
        self.vocabulary = Vocabulary([*texts, None], [len(texts)])
        self._replies = {(*map(texts.index, each), len(texts)): w for each, w in spelt.items()}
        self._texts, self.asked = texts, []

    def encode(self, prompt, *, raw, prefix):
        return [0, *(self._texts.index(bytes([n])) for n in prefix.encode())]

    def logits(self, tokens):
        written = tuple(tokens[1:])
        self.asked.append(b"".join(self._texts[token] for token in written).decode("latin-1"))
        weights = np.full(len(self.vocabulary), 1e-12)
        weights[-1] = 1e-9
        for reply, weight in self._replies.items():
            if reply[: len(written)] == written:
                weights[reply[len(written)]] += weight
        return np.log(weights)


def forbidding(word, **more):
    def checker(code):
        found = re.search(rf'(?i)"?\b{word}\b"?', code)
        return found and Objection(f"no {word}", *found.span(), **more)

    return checker


def run(replies, checker, gbnf=FREE, **options):
    model = Writer(replies)
    constraint = Constraint(gbnf, model.vocabulary)
    return generate(model, constraint, "", checker=checker, **{"temperature": 0} | options), model


def test_it_goes_back_to_the_blamed_place_and_no_further():
    replies = {"é|,| bad|,| z": 6, "é|,| good|,| z": 1, "other": 5}
    pieces = []
    result, model = run(replies, forbidding("bad"), on_text=pieces.append, alternatives=1)
    assert (result.text, result.stop_reason) == ("é, good, z", StopReason.STOP)
    assert result.objections == (Objection("no bad", 3, 6),)
    assert pieces == [result.text]
    assert [token.id for token in result.tokens] == list(result.token_ids)
    assert len(model.asked) == len(set(model.asked)), "a text was scored twice"


@pytest.mark.parametrize(("weight", "text"), [(1, "a name"), (4, "a singer_id")])
def test_a_name_gives_way_at_the_token_that_has_most_left(weight, text):
    replies = {"a| singer|_name": 9, "a| singer|_id": weight, "a| name": 3}
    assert run(replies, forbidding("singer_name"))[0].text == text


def test_a_blamed_name_may_go_on_but_not_end_in_another_way():
    replies = {"bad| x": 9, "bad|,": 8, "bad": 7, "bad|ge": 2, "good": 1}
    result, _ = run(replies, forbidding("bad"))
    assert (result.text, len(result.objections)) == ("badge", 1)


@pytest.mark.parametrize(("any_spelling", "attempts"), [(False, 3), (True, 1)])
def test_other_tokens_for_the_blamed_text_cost_no_attempt(any_spelling, attempts):
    replies = {"a| bad": 9, "a| b|ad": 8, "a| BAD": 7, 'a| "|bad|"': 6, "a| good": 1}
    result, _ = run(replies, forbidding("bad", any_spelling=any_spelling))
    assert (result.text, len(result.objections)) == ("a good", attempts)


@pytest.mark.parametrize(("mends", "text", "count"), [("c", "x c", 2), ("f", "y a", 4)])
def test_a_suspect_is_tried_a_few_times_first(mends, text, count):
    def checker(code):
        is_fine = code[0] == "y" or code[2] == mends
        return None if is_fine else Advice("no", 0, 1, suspect=(2, 3), sequel=b"[;\0]")

    replies = {f"x| {letter}": 9 - n for n, letter in enumerate("abcdef")} | {
        "x| a|;": 8,
        "y| a": 1,
    }
    result, _ = run(replies, checker)
    assert (result.text, len(result.objections)) == (text, count)


def test_a_blamed_word_goes_on_only_to_a_real_name():
    def checker(code):
        span = 0, len(code)
        return None if code == "MakeR" else Advice("no", *span, word=span, names=("maker", "id"))

    replies = {"Make|Id": 90, "Make|s|x": 9, "Make|rs": 8, "Make": 7, "Make|R": 2, "id": 1}
    result, _ = run(replies, checker)
    assert (result.text, len(result.objections)) == ("MakeR", 1)


def test_an_objection_with_no_place_gives_the_next_likeliest_text():
    seen = []

    def checker(code):
        seen.append(code)
        return Objection("no") if len(seen) < 4 else None

    run({"a|b": 9, "c|d": 7, "a|e": 5, "c|d|f": 3}, checker)
    assert seen == ["ab", "cd", "ae", "cdf"]


def test_running_out_of_attempts_or_of_texts_is_reported():
    result, _ = run({"a": 1}, lambda code: Objection("no", 0, 1), max_attempts=3, max_tokens=4)
    assert (result.stop_reason, result.is_valid) == (StopReason.REFUSED, False)
    assert len(result.objections) == 3
    result, _ = run({"a": 1}, lambda code: Objection("no", 0), gbnf='root ::= "a" | "b"')
    assert (result.stop_reason, len(result.objections)) == (StopReason.REFUSED, 2)


def test_a_prefix_is_never_taken_back():
    result, _ = run({"b|a|d| x": 1}, forbidding("bad"), prefix="bad ", max_attempts=3, max_tokens=5)
    assert result.text.startswith("bad ") and result.stop_reason is StopReason.REFUSED


@pytest.mark.parametrize(
    ("flags", "reply"),
    [
        ({"fence": True}, "```json\n[|1|,|%s|]\n```"),
        ({"json_string": True}, '"[\\"\\u00e9\\",|%s|]"'),
        ({"think": True}, "<think>|7|</think>|[|%s|]"),
        (
            {"markdown": True, "also": ["example"]},
            "7\n```example\nlet x = 7;\n```\n- a\n  ```json\n  [1,\n  |%s|]\n  ```\n",
        ),
    ],
)
def test_the_checker_sees_only_the_code(flags, reply):
    def checker(code):
        json.loads(code)
        return forbidding("7")(code)

    gbnf = tsgbnf.convert("json", **flags).gbnf
    result, _ = run({reply % 7: 2, reply % 8: 1}, checker, gbnf)
    assert result.reply == reply.replace("|", "") % 8
    assert [found.start for found in result.objections] == [result.reply.index("8")]


@pytest.mark.parametrize("checker", ["text", lambda c: False, lambda c: Objection("no", 0, 99)])
def test_a_faulty_checker_is_an_error(checker):
    with pytest.raises(SettingError, match="checker"):
        run({"a": 1}, checker)


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from(["a", r"\(\(", r"\+", r"a\)", "$"]), st.booleans())
def test_what_is_valid_has_passed(seed, pattern, steer):
    def checker(code):
        found = re.search(pattern, code)
        return found and Objection("no", *found.span())

    model = sums_model()
    options = {"seed": seed, "max_tokens": 8, "steer": steer, "top_k": seed % 4, "max_attempts": 4}
    result = generate(model, Constraint(SUMS, model.vocabulary), "", checker=checker, **options)
    assert len(result.objections) <= 4
    if result.stop_reason is not StopReason.LENGTH:
        assert result.is_valid == (checker(result.text) is None)


@pytest.mark.parametrize("method", ["cars", "rs", "restart"])
def test_samples_keep_the_models_odds_among_those_that_pass(method):
    model = Writer({"a|x": 8, "a|y": 1, "b|y": 3})
    constraint = Constraint(FREE, model.vocabulary)
    options = {"method": method, "samples": 200, "seed": 0, "max_tokens": 3}
    done = sample(model, constraint, "", checker=forbidding("ax"), **options)
    counts = Counter(each.text for each in done.samples)
    assert counts.keys() == {"ay", "by"} and 35 <= counts["ay"] <= 65
