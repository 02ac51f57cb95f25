"""Real llguidance and XGrammar as judges, over a vocabulary in which token n is byte n."""

from functools import cache

STOP = 256


class _Bytes:
    eos_token_id, bos_token_id = STOP, None
    tokens = (*(bytes([n]) for n in range(256)), b"<stop>")
    special_token_ids = (STOP,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


@cache
def _llguidance_bytes():
    from llguidance import LLTokenizer, TokenizerWrapper

    return LLTokenizer(TokenizerWrapper(_Bytes()))


class Llguidance:
    """A Lark grammar under llguidance's default limits."""

    def __init__(self, lark):
        from llguidance import LLMatcher

        self.start = LLMatcher(_llguidance_bytes(), LLMatcher.grammar_from_lark(lark), log_level=0)
        if self.start.is_error():
            raise ValueError(self.start.get_error())

    def fault(self, text):
        """None, or why the text is refused."""
        matcher, data = self.start.deep_copy(), text.encode()
        for offset, byte in enumerate(data):
            if not matcher.consume_token(byte):
                return f"at {data[max(offset - 40, 0) : offset + 1]}: {matcher.get_error()[:80]}"
        return None if matcher.is_accepting() else "it ends too early"

    def accepts(self, text):
        return self.fault(text) is None


class XGrammar:
    """`pieces` are more tokens, beside the bytes."""

    def __init__(self, gbnf, pieces=()):
        import xgrammar

        self.pieces = {STOP: ""} | dict(enumerate(pieces, STOP + 1))
        # A stop token whose text completes the sentence is allowed, so this one is no UTF-8.
        tokens = [*_Bytes.tokens[:STOP], b"\xff\xff", *(piece.encode() for piece in pieces)]
        vocabulary = xgrammar.TokenizerInfo(tokens, stop_token_ids=[STOP])
        self.compiled = xgrammar.GrammarCompiler(vocabulary, max_threads=1).compile_grammar(gbnf)

    def _after(self, text):
        import xgrammar

        matcher = xgrammar.GrammarMatcher(self.compiled)
        return matcher if all(map(matcher.accept_token, text.encode())) else None

    def judge(self, text):
        """The verdict, in the words of `support.llama`."""
        if (matcher := self._after(text)) is None:
            return "rejected"
        return "accepted" if matcher.accept_token(STOP) else "prefix"

    def fault(self, text):
        """None, or why the text is refused."""
        return {"rejected": "rejected", "prefix": "it ends too early"}.get(self.judge(text))

    def allowed(self, text):
        """The pieces that its mask has after a text, with "" for the end."""
        import xgrammar

        mask = xgrammar.allocate_token_bitmask(1, STOP + len(self.pieces))
        self._after(text).fill_next_token_bitmask(mask)
        words = mask[0].tolist()
        return {piece for n, piece in self.pieces.items() if words[n // 32] >> n % 32 & 1}
