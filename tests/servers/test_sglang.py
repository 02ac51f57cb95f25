"""From `SamplingParams.verify` through `GrammarManager` to masked logits, with each back end."""

import argparse
import contextlib
import importlib
from array import array
from types import SimpleNamespace

import pytest
import torch
from support.served import CASES, allowed, grammar


def srt(module):
    return importlib.import_module(f"sglang.srt.{module}")


@pytest.fixture(scope="module", autouse=True)
def plugins():
    srt("plugins").load_plugins()


class Server:
    """SGLang's grammar manager, under a stand-in for the scheduler."""

    def __init__(self, tokenizer, vocab_size):
        self.tokenizer, self.vocab_size = tokenizer, vocab_size
        model = SimpleNamespace(
            vocab_size=vocab_size, hf_eos_token_id={tokenizer.eos_token_id}, think_end_ids=None
        )
        scheduler = SimpleNamespace(
            server_args=srt("runtime_context").get_server_args(),
            tokenizer=tokenizer,
            model_config=model,
            dp_tp_group=SimpleNamespace(world_size=1, first_rank=0, is_first_rank=True),
            dp_tp_cpu_group=None,
            pp_group=None,
        )
        self.manager = srt("constrained.grammar_manager").GrammarManager(scheduler)

    def request(self, thinks=False, **fields):
        params = srt("sampling.sampling_params").SamplingParams(**fields)
        params.normalize(self.tokenizer)
        params.verify(self.vocab_size)
        request = srt("managers.req").Req(
            "r", "", array("q", [1]), params, require_reasoning=thinks
        )
        if self.manager.process_req_with_grammar(request):
            request.grammar.result()  # SGLang's time-out counts polls, so a busy machine trips it
            assert self.manager.get_ready_grammar_requests() == [request]
            lists = srt("managers.scheduler_components.request_list")
            lists.move([request], lists.IndexedReqList(lists.ListKind.GRAMMAR, abort=None))
        return request

    def choices(self, *grammars):
        """For each row of a batch, the tokens whose logits survive."""
        logits = torch.zeros(len(grammars), self.vocab_size)
        build = srt("sampling.grammar_mask").build_grammar_mask
        build(list(grammars), vocab_size=self.vocab_size, device="cpu").apply(logits)
        return [set(row.isfinite().nonzero().flatten().tolist()) for row in logits]


@pytest.fixture
def serve(tokenizer, tmp_path, monkeypatch):
    context = srt("runtime_context")
    monkeypatch.setattr("tsgbnf.runtime.constraint.cache_folder", lambda: tmp_path)
    with contextlib.ExitStack() as stack:

        def serve(backend, vocab_size=None, **flags):
            settings = context.get_context().override_server_args(grammar_backend=backend, **flags)
            stack.enter_context(settings)
            stack.enter_context(context.get_parallel().override(pp_rank=0, tp_rank=0))
            return Server(tokenizer, vocab_size or len(tokenizer))

        yield serve


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("backend", "target"),
    [("tsgbnf", "llama.cpp"), ("xgrammar", "xgrammar"), ("llguidance", "llguidance")],
)
def test_a_request_from_validation_to_its_stop(serve, tokenizer, case, backend, target):
    server = serve(backend)
    text = server.request(ebnf=grammar(case, target)).grammar
    assert backend in type(text).__module__
    tokens = [*tokenizer.encode(CASES[case].reply), tokenizer.eos_token_id]
    seen = []
    for token in tokens:
        assert not text.is_terminated()
        seen += server.choices(text)
        assert token in seen[-1]
        text.accept_token(token)
    assert text.is_terminated()
    assert tokenizer.eos_token_id not in seen[0]
    text.rollback(5)
    assert not text.is_terminated()
    assert server.choices(text) == [seen[-5]]

    text = server.request(ebnf=grammar(case, target)).grammar
    *valid, wrong = tokenizer.encode(CASES[case].broken)
    assert not text.try_accept_tokens([*valid, wrong])
    assert server.choices(text) == [seen[0]]
    assert text.try_accept_tokens(valid)
    assert wrong not in server.choices(text)[0]
    with pytest.raises(ValueError):
        text.accept_token(wrong)


def test_the_flag_takes_our_back_end():
    parser = argparse.ArgumentParser()
    srt("server_args").ServerArgs.add_cli_args(parser)
    flags = parser.parse_args(["--model-path", "m", "--grammar-backend", "tsgbnf"])
    assert flags.grammar_backend == "tsgbnf"


def test_our_masks_are_xgrammars(serve, tokenizer):
    gbnf = grammar("fenced", "llama.cpp")
    server = serve("tsgbnf")
    ours, theirs = server.request(ebnf=gbnf).grammar, serve("xgrammar").request(ebnf=gbnf).grammar
    for token in tokenizer.encode(CASES["fenced"].reply):
        mine, other = server.choices(ours, theirs)
        # XGrammar also lets a control token pass for its spelling.
        assert mine == other - (tokenizer.added_tokens_decoder.keys() - mine)
        ours.accept_token(token)
        theirs.accept_token(token)


@pytest.mark.parametrize("vocab_size", [49_000, 49_300])
def test_a_batch_mixes_us_with_a_schema_and_free_text(serve, tokenizer, vocab_size):
    server = serve("tsgbnf", vocab_size)
    ours = server.request(ebnf='root ::= "a"').grammar
    schema = server.request(json_schema='{"enum": [1]}').grammar
    a, one = ({*tokenizer.encode(text)} for text in "a1")
    assert server.choices(ours, None, schema) == [a, set(range(vocab_size)), one]
    assert server.choices(schema, ours) == [one, a]


def test_a_tree_of_drafts_leaves_the_text_as_it_was(serve, tokenizer):
    server = serve("tsgbnf")
    text = server.request(ebnf='root ::= "a" "1" | "b" "2"').grammar
    a, b, c, one, two = (tokenizer.encode(letter)[0] for letter in "abc12")
    rows = text.allocate_vocab_mask(server.vocab_size, 4, "cpu")
    children, siblings, drafts = torch.tensor([[1, -1, -1, -1], [-1, 2, 3, -1], [0, a, c, b]])
    srt("sampling.grammar_mask").traverse_tree(children, siblings, drafts, text, rows)
    assert [allowed(rows[n].numpy()) for n in (0, 1, 3)] == [{a, b}, {one}, {two}]
    assert server.choices(text) == [{a, b}]


def test_the_grammar_waits_for_the_end_of_the_thinking(serve, tokenizer):
    server = serve("tsgbnf", reasoning_parser="qwen3")
    text = server.request(thinks=True, ebnf='root ::= "a"').grammar
    for token in tokenizer.encode("Let me see") + tokenizer.encode("</think>"):
        assert token in server.choices(text)[0]
        text.accept_token(token)
    assert server.choices(text) == [{*tokenizer.encode("a")}]


def test_a_grammar_in_a_reasoning_parsers_frame(serve, tokenizer):
    server = serve("tsgbnf")

    def frame(content):
        parts = [{"type": "const_string", "value": "1"}, content]
        return {"type": "structural_tag", "format": {"type": "sequence", "elements": parts}}

    inner = server.request(ebnf='root ::= "a"').grammar
    framed = server.manager.grammar_backend.compile_framed_grammar(inner, frame)
    framed.accept_token(tokenizer.encode("1")[0])
    assert server.choices(framed) == [{*tokenizer.encode("a")}]


@pytest.mark.parametrize(
    ("backend", "text", "words"),
    [
        ("tsgbnf", "root ::= missing", "ebnf:1:10"),
        ("tsgbnf", grammar("json", "llguidance"), "XGrammar"),
        ("xgrammar", grammar("json", "llguidance"), "Failed to compile"),
    ],
    ids=["undefined rule", "our Lark", "our Lark in XGrammar"],
)
def test_a_bad_grammar_aborts_its_request(serve, backend, text, words):
    assert words in serve(backend).request(ebnf=text).to_finish.message


def test_what_only_xgrammar_reads_still_works(serve, tokenizer):
    server = serve("tsgbnf")
    text = server.request(ebnf='start: "a"').grammar
    assert server.choices(text) == [{*tokenizer.encode("a")}]


def test_a_dead_end_fails_one_request_and_not_the_scheduler(serve, tokenizer):
    server = serve("tsgbnf")
    text = server.request(ebnf=r'root ::= "a" "\x04"').grammar  # SmolLM2 cannot spell that byte
    text.accept_token(tokenizer.encode("a")[0])
    assert server.choices(text) == [{tokenizer.eos_token_id}]
    with pytest.raises(ValueError, match="cannot come"):
        text.accept_token(tokenizer.eos_token_id)
