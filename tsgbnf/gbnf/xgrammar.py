"""Keep XGrammar from rewriting a grammar that was shaped for it.

Both rewrites suit a JSON schema, and cost a language seconds. They are in its grammar_functor.cc.
"""

from collections import Counter

from tsgbnf.gbnf.model import (
    EMPTY,
    NOTHING,
    ROOT,
    Alt,
    Expr,
    Grammar,
    Ref,
    Seq,
    alt,
    rename,
    seq,
    walk,
)

HINT_MARK = "hint--"  # in the name of each rule that is meant never to finish
NEVER = f"{HINT_MARK}never"
_KEPT = f"{HINT_MARK}kept"


def options_of(body: Expr) -> list[tuple[Expr, ...]]:
    options = body.options if isinstance(body, Alt) else (body,)
    return [option.items if isinstance(option, Seq) else (option,) for option in options]


def kept_as_calls(grammar: Grammar) -> Grammar:
    """XGrammar copies a rule that calls none into each alternative that starts with it.

    So each such rule gets an alternative that calls one, and that matches nothing.
    """
    firsts = {items[0] for body in grammar.values() for items in options_of(body) if items}
    rules = {**grammar, NEVER: NOTHING}
    for name, body in grammar.items():
        calls = any(isinstance(node, Ref) or node in (EMPTY, NOTHING) for node in walk(body))
        if Ref(name) in firsts and not calls:
            rules[name] = alt(body, seq(*max(options_of(body), key=len), Ref(NEVER)))
    return rules


def pinned(grammar: Grammar) -> Grammar:
    """The same language, with `NEVER` for each rule that is a choice of nothing.

    For a rule with one caller, XGrammar parses each token that runs past its end from scratch.
    `NEVER` becomes their second caller, at a place that no text reaches.
    """
    dead = {name for name, body in grammar.items() if body == NOTHING}
    rules = {name: body for name, body in grammar.items() if name not in dead}
    inner, lasts, readers = Counter[str](), {ROOT}, dict[str, None]()
    for name, body in rules.items():
        for items in options_of(body):
            calls = [item.name for item in items if isinstance(item, Ref)]
            if len(calls) < len(items):
                readers[name] = None
            if items and isinstance(items[-1], Ref) and (last := calls.pop()) != name:
                lasts.add(last)
            inner.update(calls)
        if any(isinstance(node, Ref) and node.name in dead for node in walk(body)):
            rules[name] = rename(body, lambda used: NEVER if used in dead else used)
    if all(Ref(NEVER) not in walk(body) for body in rules.values()):
        return rules
    if kept := [Ref(name) for name in readers if inner[name] == 1 and name not in lasts]:
        return rules | {NEVER: seq(Ref(NEVER), Ref(_KEPT)), _KEPT: alt(*kept)}
    return rules | {NEVER: Ref(NEVER)}


def unpinned(grammar: Grammar) -> Grammar:
    """For analyses that cannot take left recursion."""
    rules = {name: body for name, body in grammar.items() if name != _KEPT}
    return rules | {NEVER: NOTHING} if NEVER in rules else rules
