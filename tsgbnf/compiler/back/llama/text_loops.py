"""Write a loop over text as a rule that calls itself last, and that holds the text's closer.

llama.cpp turns a loop into just such a rule. XGrammar would give the loop's body a rule of its own,
which every token of two letters runs past.
"""

from string import ascii_lowercase

from tsgbnf.compiler.back.draft import Draft
from tsgbnf.gbnf.charset import CharSet
from tsgbnf.gbnf.model import Alt, CharClass, Expr, Ref, Repeat, Seq, alt, seq

_TEXT = CharSet.of(f"{ascii_lowercase} ")


def unroll_text_loops(draft: Draft) -> None:
    for key, body in list(draft.rules.items()):
        items = body.items if isinstance(body, Seq) else ()
        for index, item in enumerate(items[:-1]):
            if options := _options_of_text_loop(item):
                rest = Ref(f"{key} rest")
                again = (seq(option, rest) for option in options)
                draft.rules[rest.name] = alt(seq(*items[index + 1 :]), *again)
                draft.origins[rest.name] = draft.origins[key]
                draft.rules[key] = seq(*items[:index], rest)
                break


def _options_of_text_loop(item: Expr) -> tuple[Expr, ...]:
    match item:
        case Repeat(Alt(options), 0, None):
            if any(isinstance(each, CharClass) and not _TEXT - each.chars for each in options):
                return options
    return ()
