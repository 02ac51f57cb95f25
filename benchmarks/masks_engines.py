"""One engine's part of masks.py, in a process of its own: a job on stdin, its timings on stdout.

An engine is a generator. It yields once when it has its vocabulary, and then a function that starts
a text. That returns the `mask` and `advance` functions for the text.
"""

import json
import re
import resource
import signal
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


class Stopped(Exception):
    """The engine cannot go on. Its timings so far still count."""


def tsgbnf(job):
    import numpy as np

    from tsgbnf.runtime import Constraint, Vocabulary

    vocabulary = Vocabulary.from_gguf(job["vocabulary"])
    bits = np.zeros((1, -(-len(vocabulary) // 32)), np.int32)
    Constraint('root ::= ""', vocabulary)  # builds the trie, as the peers do with their tokenizers
    yield
    constraint = Constraint(job["gbnf"], vocabulary, cache=job.get("cache", False))
    if job.get("warm"):
        constraint.warm()

    def start(is_alone=True):
        matcher = constraint.matcher(job.get("max_tokens"))
        return lambda: matcher.fill_bitmask(bits), matcher.advance

    yield start
    constraint.save()


def llguidance(job):
    from llguidance import LLMatcher, LLParserLimits
    from llguidance.llamacpp import lltokenizer_from_vocab
    from llguidance.numpy import allocate_token_bitmask
    from support import llama

    tokenizer = lltokenizer_from_vocab(llama.vocabulary(job["vocabulary"]).handle)
    bits = allocate_token_bitmask(1, tokenizer.vocab_size)
    pointer, size = bits.ctypes.data, bits.nbytes
    yield
    # One matcher is reset for each text, so that it keeps the lexer states that it has built.
    # Its default limits on the work for one mask are too low for a whole language.
    limits = LLParserLimits(step_max_items=10_000_000, step_lexer_fuel=100_000_000)
    grammar = LLMatcher.grammar_from_lark(job["lark"])
    first = LLMatcher(tokenizer, grammar, log_level=0, limits=limits)

    def start(is_alone=True):
        first.reset()
        matcher = first if is_alone else first.deep_copy()

        def advance(token):
            if not matcher.consume_token(token):
                raise Stopped(matcher.get_error().partition("\n")[0])

        # The closure keeps `bits` alive, and with it the memory behind the pointer.
        return lambda _=bits: matcher.unsafe_compute_mask_ptr(pointer, size), advance

    yield start


def xgrammar(job):
    import xgrammar

    from tsgbnf.runtime import Vocabulary

    vocabulary = Vocabulary.from_gguf(job["vocabulary"])
    info = xgrammar.TokenizerInfo(
        [token or b"" for token in vocabulary.tokens], stop_token_ids=sorted(vocabulary.stop_ids)
    )
    bits = xgrammar.allocate_token_bitmask(1, len(vocabulary))
    yield
    compiled = xgrammar.GrammarCompiler(info, max_threads=1).compile_grammar(job["gbnf"])

    def start():
        matcher = xgrammar.GrammarMatcher(compiled)
        return lambda: matcher.fill_next_token_bitmask(bits), _checked(matcher.accept_token)

    yield start


def llama_cpp(job):
    from support import llama

    vocabulary = llama.vocabulary(job["vocabulary"])
    yield
    grammar = llama.Grammar(job["gbnf"], vocabulary)

    def start():
        state = grammar.start()
        # Its `advance` tests the one token first, which is all that llama-server mostly does.
        return (lambda: None) if job.get("step") else state.mask, _checked(state.advance)

    yield start


def glrmask(job):
    import glrmask
    import numpy as np

    from tsgbnf.runtime import Vocabulary

    tokens = Vocabulary.from_gguf(job["vocabulary"]).tokens
    vocabulary = glrmask.Vocab.from_id_to_bytes({id: t for id, t in enumerate(tokens) if t})
    strategy = {
        "fast-masks": glrmask.MaskStrategy.FAST_MASKS,
        "merged-trie": glrmask.TokenTrie(merge_equivalent_tokens=True),
        "trie": glrmask.MaskStrategy.TOKEN_TRIE,
    }[job["mode"]]
    lark = _plain_lark(job["lark"])
    yield
    compiled = glrmask.Grammar.from_lark(lark).compile(vocabulary, mask_strategy=strategy)
    bits = np.zeros(compiled.mask_len(), np.int32)

    def start():
        state = compiled.start()
        return lambda: state.fill_mask(bits), _checked(state.commit_token)

    yield start


def _plain_lark(lark):
    """It accepts more: keywords pass as names, and counts have no bound."""

    def uncounted(match):
        return match[0] if match["low"] is None else "*" if match["low"] == "0" else "+"

    lark = re.sub(r"(?m)^%llguidance.*| & ~\(.*\)$", "", lark)
    literal, pattern = r'"(\\.|[^"\\\n])*"', r"/(\\.|[^/\\\n])+/"
    return re.sub(rf"{literal}|{pattern}|\{{(?P<low>\d+)(,\d*)?\}}", uncounted, lark)


def transformers_cfg(job):
    from transformers import AutoTokenizer
    from transformers_cfg.token_grammar_recognizer import IncrementalTokenRecognizer
    from transformers_cfg.tokenization.byte_trie import ByteTrie

    tokenizer = AutoTokenizer.from_pretrained(job["tokenizer"])
    trie = ByteTrie.from_tokenizer(tokenizer)
    yield
    # It reads {0,n} as {1,n}, and would refuse valid text.
    gbnf = re.sub(r"(\[[^][]*\]|\([^()]*\)|[\w-]+)\{0,(\d+)\}", r"(\1{1,\2})?", job["gbnf"])
    recognizer = IncrementalTokenRecognizer(gbnf, "root", tokenizer, trie=trie)

    def start():
        state = recognizer.string_recognizer.get_initial_parsing_state()

        def advance(token):
            nonlocal state
            state = recognizer._update_state_with_token_id(token, state)
            return bool(state.stacks)

        return lambda: recognizer.filter_vocab(state, "cpu"), _checked(advance)

    yield start


def _checked(advance):
    def checked(token):
        if not advance(token):
            raise Stopped(f"token {token} was refused")

    return checked


def replay(start, texts, stride, deadline, times):
    """Add the microseconds of CPU for mask and advance, at every `stride`th token."""
    count = 0
    for tokens in texts:
        mask, advance = start()
        for token in tokens:
            if count % stride:
                advance(token)
            else:
                before = time.thread_time_ns()
                mask()
                advance(token)
                after = time.thread_time_ns()
                times.append((after - before) / 1e3)
                if after > deadline:
                    raise Stopped("out of time")
            count += 1


def peak_mib():
    """This process's own peak: ru_maxrss would start from its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main():
    job = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_DATA, (job["memory"], job["memory"]))
    engine = globals()[job["engine"]](job)
    next(engine)
    memory, before = peak_mib(), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, job.get("load_seconds", 0))
    start = next(engine)
    signal.setitimer(signal.ITIMER_PROF, 0)
    loaded = time.process_time() - before
    passes, note = [], ""
    strides = job.get("strides") or [job["stride"]] * len(job["passes"])
    for texts, stride in zip(job["passes"], strides, strict=True):
        passes.append([])
        deadline = time.thread_time_ns() + job["seconds"] * 1e9
        try:
            replay(start, texts, stride, deadline, passes[-1])
        except Stopped as reason:
            if not passes[-1]:
                raise
            note = f"stopped early: {reason}"
    result = {"load": loaded, "first": loaded + passes[0][0] / 1e6, "mib": peak_mib() - memory}
    next(engine, None)
    json.dump(result | {"passes": passes, "note": note}, sys.stdout)


if __name__ == "__main__":
    main()
