"""Write what was learnt as a profile, with a comment on how sure each rule is."""

import textwrap

from tsgbnf.compiler.profiles.printing import quoted
from tsgbnf.compiler.profiles.profile import VERSION
from tsgbnf.compiler.profiles.skeleton import toml_key
from tsgbnf.learn.learner import Learnt
from tsgbnf.learn.stand_ins import StandIn

_SURE, _LIKELY = 0.99, 0.9  # shares of the probes
_OFTEN = 3
_WIDTH = 100


def doubt_of(rule: StandIn) -> str:
    """Why a person should look at a rule, if one should."""
    if rule.agreed < _LIKELY * rule.probes and not rule.doubt:
        return f"the scanner disagrees on {rule.probes - rule.agreed} of {rule.probes} probes"
    return rule.doubt


def _remark(rule: StandIn) -> str:
    grounds = [] if rule.seen is None else [f"Seen {rule.seen} time{'s' * (rule.seen != 1)}"]
    grounds = ["Not in the examples"] if rule.seen == 0 else grounds
    if rule.probes:
        grounds.append(f"the scanner agrees on {rule.agreed} of {rule.probes} probes")
    is_sure = (rule.seen or 0) >= _OFTEN and rule.probes and rule.agreed >= _SURE * rule.probes
    doubt = doubt_of(rule)
    level = "CHECK" if doubt else "Sure" if is_sure else "Likely"
    sentences = [f"{level}: {rule.what}", "; ".join(grounds), doubt]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


def _toml(text: str) -> str:
    if "'" not in text and "\n" not in text:
        return f"'{text}'"
    # Both the strings and the regexes of the notation read this escape.
    text = text.replace("'''", r"'\u0027'")
    return "'''\n" + textwrap.indent(text, "    ") + "\n'''" if "\n" in text else f"'''{text}'''"


def profile_text(learnt: Learnt) -> str:
    lines = [
        f"# Learnt from {learnt.examples} examples, by watching and probing the compiled parser.",
        "# Each rule is marked Sure, Likely or CHECK. docs/profiles.md has the notation.",
        f"version = {VERSION}",
        f"grammar = {quoted(learnt.grammar)}",
    ]
    if learnt.settings:
        lines += ["", "[scanner]", *(f"{k} = {quoted(v)}" for k, v in learnt.settings.items())]
    lines += ["", "[scanner.rules]"]
    for number, (name, rule) in enumerate(learnt.rules.items()):
        remark = "".join(c if c.isprintable() else " " for c in _remark(rule))
        lines += [""] * bool(number)
        lines += textwrap.wrap(remark, _WIDTH, initial_indent="# ", subsequent_indent="# ")
        lines.append(f"{toml_key(name)} = {_toml(rule.rule)}")
    return "".join(f"{line}\n" for line in lines)
