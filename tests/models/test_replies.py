"""Thinking, blocks, healing, the middle and overruling, with a model that has one reply in mind."""

import functools
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.table_model import SUMS, Speaker, TableModel, sums_model

import tsgbnf
from tsgbnf.runtime import Block, Constraint, Overruling, StopReason, extract_code, generate, sample
from tsgbnf.runtime.errors import SettingError

THINK = ("<think>", "</think>")
# How a vocabulary may have the markers: spelt out, as one token of text, or as a control token.
SPELLINGS = [{}, {"words": THINK}, {"names": THINK}]
DRAFT = "Try:\n```example\nshow 0;\n```\nNo.\n"
BLOCK = "```example\nshow 1;\n```"
FILLING = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>")


@functools.cache
def example(**flags):
    return tsgbnf.convert("example", **flags).gbnf


def write(gbnf, model, prompt="Go.", **options):
    pieces = []
    constraint = Constraint(gbnf, model.vocabulary)
    result = generate(model, constraint, prompt, temperature=0, on_text=pieces.append, **options)
    assert "".join(pieces) == result.text
    for block in result.blocks:
        assert 0 <= block.start <= block.end <= len(result.reply)
    return result


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("flags", "opening"),
    [
        ({"think": True}, ""),
        ({"think": True}, "<think>\n"),
        ({"think_opened": True}, "<think>\n"),
        ({}, "<think>\n"),
    ],
)
def test_a_draft_in_the_thinking_is_not_the_answer(flags, opening, spelling):
    model = Speaker(f"<think>\n{DRAFT}</think>\n\nSo:\n{BLOCK}", opening=opening, **spelling)
    result = write(example(preamble=100, **flags), model)
    assert (result.text, result.thinking.lstrip(), result.overruled) == ("show 1;", DRAFT, ())
    (block,) = result.blocks
    assert result.reply[block.start : block.end] == block.code == "show 1;"
    assert extract_code(result.reply) == "show 1;"


def test_a_model_may_answer_without_thinking():
    result = write(example(think=True), Speaker("show 1;"))
    assert (result.text, result.thinking) == ("show 1;", None)


@pytest.mark.parametrize("spelling", SPELLINGS[1:])
def test_a_model_that_has_the_markers_may_open_the_thinking_itself(spelling):
    model = Speaker(f"<think>\n{DRAFT}</think>\n\n{BLOCK}", **spelling)
    result = write(example(preamble=100), model)
    assert (result.text, result.thinking) == ("show 1;", "\n" + DRAFT)


def test_a_marker_in_the_code_closes_nothing():
    code = '''a = """</think>\n```\n"""'''
    assert extract_code(f"```python\n{code}\n```") == code


@pytest.mark.parametrize("markers", [("[THINK]", "[/THINK]"), ("<a|think_1>", "</a|think_1>")])
def test_other_markers_are_noticed_and_a_clash_is_named(markers):
    model = Speaker("{}Hm.{}show 1;".format(*markers), opening=markers[0], names=markers)
    assert write(example(), model).thinking == "Hm."
    with pytest.raises(SettingError) as caught:
        write(example(think=True), model)
    assert "--think-markers '{}' '{}'".format(*markers) in caught.value.remedy


def test_a_grammar_of_ones_own_that_closes_the_thinking_is_left_alone():
    model = Speaker("<think>a</think>b", opening="<think>")
    assert write('root ::= [a-z]* "</think>" "b"', model).text == "a</think>b"


@pytest.mark.parametrize("flags", [{}, {"think": True}, {"think_opened": True}])
@pytest.mark.parametrize("opening", ["", "<think>\n"])
def test_thinking_can_be_turned_off(flags, opening):
    model = Speaker("show 1;", names=THINK, opening=opening)
    result = write(example(**flags), model, think=False)
    assert (result.reply, result.thinking) == ("show 1;", None)
    assert model.read == "Go.<reply><think>\n\n</think>\n\nshow 1;"


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("options", "length"), [({}, 30), ({"max_thinking": 5}, 5)])
def test_the_budget_closes_the_thinking_and_leaves_room_for_the_answer(spelling, options, length):
    class Rambler(Speaker):
        def logits(self, tokens):
            logits = super().logits(tokens)
            logits[ord("m")] = 0 if "</think>" in self.read else 50
            return logits

    model = Rambler("</think>\n\nshow 12345;", opening="<think>", **spelling)
    result = write(example(), model, max_tokens=60, **options)
    assert (result.thinking, result.text) == ("m" * length + "\n", "show 12345;")
    assert result.stop_reason == StopReason.STEERED


@settings(max_examples=25)
@given(st.integers(17, 40), st.integers(0, 40), st.sampled_from(SPELLINGS))
def test_any_budget_ends_in_an_answer(max_tokens, max_thinking, spelling):
    model = Speaker("<think>" + "</thin" * 9, **spelling)
    result = write(example(think=True), model, max_tokens=max_tokens, max_thinking=max_thinking)
    assert result.is_valid and len(result.token_ids) <= max_tokens
    assert tsgbnf.runtime.Recognizer(example()).accepts(result.text)


def test_sample_follows_the_thinking_too():
    model = Speaker(f"<think>{DRAFT}</think>{BLOCK}", opening="<think>", names=THINK)
    constraint = Constraint(example(fence=True), model.vocabulary)
    (found,) = sample(model, constraint, "Go.", samples=1, seed=0).samples
    assert (found.text, found.thinking, len(found.blocks)) == ("show 1;", DRAFT, 1)


def test_markdown_gives_every_block_with_its_place():
    reply = (
        "é:\n```Example\nshow 1;\n```\n~~~sh\nls\n~~~\n1. Or\n   ```example\n   show 2;\n   ```\n"
    )
    result = write(example(markdown=True), Speaker(reply))
    assert result.text == reply
    assert [(b.language, b.code, reply[b.start : b.end], b.is_checked) for b in result.blocks] == [
        ("example", "show 1;\n", "show 1;\n", True),
        ("sh", "ls\n", "ls\n", False),
        ("example", "show 2;\n", "   show 2;\n", True),
    ]


def test_a_tool_calls_code_is_decoded_even_if_it_is_cut_off(tmp_path):
    (outer := tmp_path / "call.gbnf").write_text('root ::= "[" code ", " code "]"')
    gbnf = tsgbnf.convert("example", json_string=True, within=outer).gbnf
    model = Speaker(json.dumps(codes := ['show 1; # "é"\n', "show 2; # 😀"]))
    result = write(gbnf, model)
    assert [block.code for block in result.blocks] == json.loads(result.text) == codes
    cut = write(gbnf, model, max_tokens=len(result.text) - 5, steer=False)
    assert [block.code for block in cut.blocks] == [codes[0], "show 2; # "]


@pytest.mark.parametrize("name", ["fenced_code", "fenced-code"])
def test_a_users_rule_is_not_taken_for_a_fence(tmp_path, name):
    (path := tmp_path / "own.gbnf").write_text(f'root ::= "<" {name} ">"\n{name} ::= [a-z]+')
    gbnf = path.read_text().replace("_", "-")
    assert write(gbnf, Speaker("<abc>")).text == "<abc>"


CODE = "let defaultdict = 1; # né\nshow defaultdict;"
WORDS = ("let", " default", " def", "dict", " = ", "show", ";\n", "né")


@pytest.mark.parametrize("flags", [{}, {"fence": True}])
def test_a_prefix_may_end_inside_a_token(flags):
    reply = f"```example\n{CODE}\n```" if flags else CODE
    model = Speaker(reply, WORDS)
    constraint, whole = Constraint(example(**flags), model.vocabulary), []
    model.logits = lambda tokens: (whole.append(tokens), Speaker.logits(model, tokens))[1]
    for cut in range(1, len(CODE) + 1):
        result = generate(model, constraint, "Go.", prefix=CODE[:cut], temperature=0)
        assert (result.text, result.overruled) == (CODE, ())
        assert whole[-1] == model.encode("Go.", raw=False, prefix=reply)  # its usual tokens


def test_healing_keeps_the_prefix_whatever_the_model_wants():
    model = Speaker("show 2; let default = 1;", WORDS)
    assert write(example(), model, prefix="show 2; let defa").text == "show 2; let default = 1;"
    for max_tokens in (1, 2, 3):
        result = write("root ::= [a-z ]+", model, prefix="a defau", max_tokens=max_tokens)
        assert result.is_valid and result.text.startswith("a defau")


def test_the_model_is_asked_for_the_middle_in_its_own_tokens():
    model = Speaker("<|fim_middle|>dict + 1<|file_sep|>", WORDS, FILLING)
    logits = model.logits

    def no_other_stop(tokens):
        scores = logits(tokens)
        scores[min(model.vocabulary.stop_ids)] = -20
        return scores

    model.logits = no_other_stop
    result = write(example(), model, "# A.", prefix="show (di", suffix=");\n")
    assert (result.text, result.overruled) == ("show (dict + 1);\n", ())
    assert model.read == "<|fim_prefix|># A.\nshow (<|fim_suffix|>);\n<|fim_middle|>dict + 1"


@pytest.mark.parametrize("flags", [{}, {"fence": True}, {"markdown": True}, {"json_string": True}])
def test_a_prefix_and_a_suffix_are_code_wherever_the_code_stands(flags):
    model = Speaker("(1 + 2")
    result = write(example(**flags), model, prefix="show (1", suffix='); # "a"')
    code = result.blocks[0].code if flags else result.text
    assert code.rstrip("\n") == 'show (1 + 2); # "a"'


def test_a_model_that_does_not_stop_is_steered_to_the_suffix():
    result = write(SUMS, Speaker("(" * 50), suffix="a))", max_tokens=9)
    assert result.text.endswith("a))") and result.stop_reason == StopReason.STEERED
    assert tsgbnf.runtime.Recognizer(SUMS).accepts(result.text)


def test_an_overruled_step_is_noted_with_its_place():
    result = write('root ::= "é\\na" "b"?', Speaker("é\na-b", ["-b"]))
    assert result.overruled == (Overruling(3, 2, 2, "-b", "<end>", pytest.approx(1)),)


@given(st.lists(st.integers(1, 99), min_size=21, max_size=21), st.integers(1, 19))
def test_a_step_is_noted_exactly_when_most_of_the_probability_is_refused(weights, count):
    letters = "abcdefghijklmnopqrst"
    model = TableModel([letter.encode() for letter in letters], [weights] * 21)
    removed = sum(weights[count:]) / sum(weights)
    result = write(f"root ::= [{letters[:count]}]", model, max_tokens=1, steer=False)
    if not math.isclose(removed, 0.5):
        assert [each.removed for each in result.overruled] == pytest.approx(
            [removed] * (removed > 0.5)
        )


def test_the_budget_does_not_count_as_the_grammar():
    result = write(SUMS, sums_model(), max_tokens=2)
    assert (result.stop_reason, result.overruled) == (StopReason.STEERED, ())


def test_a_block_is_plain_data():
    assert write(example(fence=True), Speaker(BLOCK)).blocks == (
        Block("example", "show 1;", 11, 18, True),
    )
