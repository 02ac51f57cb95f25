"""Lark's own LALR parser as a judge, and texts derived from its rules with no help from tsgbnf."""

import random
import re
from collections import defaultdict
from importlib import import_module

import lark

_CHARS = "abexyAZ019_ .-+*/'\"\\\n<>#"
_MOST_TOKENS = 80


def lalr_judge(parser):
    def accepts(text):
        try:
            parser.parse(text)
        except lark.UnexpectedInput:
            return False
        return True

    return accepts


def _spell(items, rng):
    """A text that probably matches a parsed regex."""
    for kind, value in items:
        match kind.name:
            case "LITERAL":
                yield chr(value)
            case "BRANCH":
                yield from _spell(rng.choice(value[1]), rng)
            case "SUBPATTERN":
                yield from _spell(value[3], rng)
            case "MAX_REPEAT" | "MIN_REPEAT":
                for _ in range(rng.randint(value[0], min(value[1], value[0] + 2))):
                    yield from _spell(value[2], rng)
            case "IN" if (member := rng.choice(value))[0].name in ("RANGE", "LITERAL") and (
                value[0][0].name != "NEGATE"
            ):
                yield chr(rng.randint(*member[1]) if member[0].name == "RANGE" else member[1])
            case "IN" | "ANY" | "NOT_LITERAL":
                yield rng.choice(_CHARS)


def derivations(parser, count, seed):
    """Random texts of the rules, spaced or not. Lark's lexer and its conflicts refuse some."""
    rng, ways, spellings = random.Random(seed), defaultdict(list), {}
    for rule in parser.rules:
        ways[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    for terminal in parser.terminals:
        pattern = terminal.pattern.to_regexp()
        tries = (
            "".join(_spell(import_module("re._parser").parse(pattern), rng)) for _ in range(60)
        )
        spellings[terminal.name] = [t for t in tries if re.fullmatch(pattern, t)] or [""]
    height = dict.fromkeys(spellings, 0)

    def of_way(way):
        return 1 + max((height.get(name, 1000) for name in way), default=0)

    for _ in range(40):
        height |= {name: min(map(of_way, ways[name])) for name in ways}

    shortest = {name: [w for w in ways[name] if of_way(w) == height[name]] for name in ways}

    def derive(name, budget):
        """The budget is of tokens, and is shared out at random."""
        if name in spellings:
            return [rng.choice(spellings[name])]
        finishing = [way for way in ways[name] if of_way(way) < 1000]
        way = rng.choice(finishing if budget >= 1 else shortest[name])
        shares = [rng.random() ** 2 * (symbol in ways) + 1e-9 for symbol in way]
        left = (budget - max(len(way) - 1, 0.1)) / (sum(shares) or 1)
        return [t for s, share in zip(way, shares, strict=True) for t in derive(s, left * share)]

    start = parser.options.start[0]
    for _ in range(count if height[start] < 1000 else 0):
        tokens = derive(start, rng.randint(1, _MOST_TOKENS))
        touching = rng.choice([0, 1]) if parser.ignore_tokens else 2
        text = ""
        for token in tokens:
            are_words = re.fullmatch(r"\w\w", text[-1:] + token[:1])
            text += (
                " " * (touching == 0 or (touching == 1 and bool(are_words))) * bool(text) + token
            )
        yield text
