"""The logits processor inside llama-cpp-python's own completions and chat."""

import json

import numpy as np
import pytest
from support.table_model import JSON

from tsgbnf.errors import GrammarError, LimitError
from tsgbnf.runtime import Constraint, Matcher, StopReason, extract_code
from tsgbnf.runtime.errors import DeadEndError, IllegalTokenError

pytestmark = pytest.mark.engines

PROMPT = "Describe a cat in JSON."


@pytest.fixture(scope="module")
def vocabulary(llm):
    from tsgbnf.runtime.adapters.llama_cpp import read_vocabulary

    return read_vocabulary(llm)


@pytest.fixture
def constrain(llm, vocabulary):
    from tsgbnf.runtime.adapters.llama_cpp import GrammarLogitsProcessor

    return lambda gbnf, **options: GrammarLogitsProcessor(
        llm, Constraint(gbnf, vocabulary), **options
    )


def complete(llm, processors, chat=False, stream=False, **options):
    from llama_cpp import LogitsProcessorList

    options = {"max_tokens": 14, "seed": 1, "stream": stream} | options
    options["logits_processor"] = LogitsProcessorList(processors)
    if chat:
        answer = llm.create_chat_completion([{"role": "user", "content": PROMPT}], **options)
    else:
        answer = llm(PROMPT, **options)
    choices = [chunk["choices"][0] for chunk in (answer if stream else [answer])]
    if chat:
        return "".join(c["delta" if stream else "message"].get("content", "") for c in choices)
    return "".join(choice["text"] for choice in choices)


WAYS = [{"chat": chat, "stream": stream} for chat in (False, True) for stream in (False, True)]


def test_one_processor_serves_completions_and_chat_streamed_or_not(llm):
    from tsgbnf.runtime.adapters.llama_cpp import GrammarLogitsProcessor

    processor = GrammarLogitsProcessor(llm, JSON, max_tokens=14)
    for way in WAYS:
        text = complete(llm, [processor], **way)
        assert isinstance(json.loads(text), dict)
        assert (processor.result().text, processor.result().is_valid) == (text, True)
    with pytest.raises(GrammarError):
        GrammarLogitsProcessor(llm, "root ::= (")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("failure", [LimitError("too much"), KeyboardInterrupt()])
def test_a_failure_stops_generation_and_reaches_the_caller(
    llm, constrain, way, failure, monkeypatch
):
    processor, mask, steps = constrain("root ::= [0-9]{9}"), Matcher.mask, []

    def fail_at_the_third(matcher):
        steps.append(matcher.token_count)
        if matcher.token_count == 2:
            raise failure
        return mask(matcher)

    monkeypatch.setattr(Matcher, "mask", fail_at_the_third)
    with pytest.raises(type(failure)):
        complete(llm, [processor], **way)
    assert steps == [0, 1, 2]


def test_an_illegal_token_is_an_error_even_when_it_is_a_stop(llm, constrain):
    def overrule(input_ids, scores):
        scores[llm.token_eos()] = 100
        return scores

    with pytest.raises(IllegalTokenError):
        complete(llm, [constrain(JSON), overrule])


def test_a_step_with_every_token_masked_is_an_error(llm, constrain):
    (seven,) = llm.tokenize(b"7", add_bos=False)
    processor = constrain('root ::= "7"')
    with pytest.raises(DeadEndError):
        complete(llm, [processor], logit_bias={seven: -np.inf})
    assert complete(llm, [processor]) == "7"


def test_logit_bias_and_the_grammar_both_apply(llm, constrain):
    (seven,) = llm.tokenize(b"7", add_bos=False)
    assert complete(llm, [constrain("root ::= [0-9]{3}")], logit_bias={seven: 50}) == "777"


@pytest.mark.parametrize("stream", [False, True])
def test_a_long_token_reaches_the_text(llm, vocabulary, constrain, stream):
    token = max(range(len(vocabulary)), key=lambda token: len(vocabulary.tokens[token] or b""))
    text = complete(llm, [constrain(f"root ::= <[{token}]>")], stream=stream)
    assert len(text) > 32
    assert text.encode() == vocabulary.tokens[token]


def test_a_cut_off_text_says_so(llm, constrain):
    processor = constrain("root ::= [0-9]{40}")
    assert len(complete(llm, [processor], max_tokens=3)) == 3
    assert processor.result().stop_reason is StopReason.LENGTH


def test_a_fenced_reply_gives_up_its_code(llm, constrain):
    processor = constrain('root ::= "```json\\n" fenced-code "\\n```"\nfenced-code ::= "[]"')
    assert extract_code(complete(llm, [processor], chat=True)) == processor.result().text == "[]"


def test_drafts_are_not_taken_for_text(llm, vocabulary):
    from llama_cpp import Llama
    from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

    from tsgbnf.runtime.adapters.llama_cpp import GrammarLogitsProcessor

    drafts = LlamaPromptLookupDecoding(num_pred_tokens=3)
    threads = {"n_threads": 1, "n_threads_batch": 1}
    drafting = Llama(llm.model_path, draft_model=drafts, logits_all=True, verbose=False, **threads)
    processor = GrammarLogitsProcessor(drafting, Constraint('root ::= "1212129"', vocabulary))
    assert complete(drafting, [processor]) == "1212129"
