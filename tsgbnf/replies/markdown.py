"""A free Markdown reply, in which the code blocks with certain tags are holes.

It is an automaton over lines, after CommonMark's fenced code blocks. It follows the free blocks
too, since a fence inside one opens nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tsgbnf.gbnf.model import EMPTY, ROOT, Expr, Grammar, Literal, Ref, Repeat, alt, seq
from tsgbnf.replies.holes import MARKDOWN, Hole
from tsgbnf.replies.rules import LINE_BREAK, any_number, none_of, one_of, optional

# Fences are told apart up to these lengths, by their character and by whether they are indented.
LONGEST = {("`", False): 5, ("~", False): 4, ("`", True): 4, ("~", True): 3}
_SHORTEST = 3
_MAX_INDENT = 3  # of the fence that closes a block at the margin
_DIGITS = "0123456789"
_BLANK = " \t\r"


class Language(NamedTuple):
    hole: Hole
    tags: tuple[str, ...]
    """In lower case, the usual one first."""
    may_be_indented: bool


def tag_rule(hole: Hole) -> str:
    """The rest of the line that opens a block of this language."""
    return f"md--tag-{hole.language}"


def markdown(languages: Sequence[Language]) -> Grammar:
    """Each hole takes whole lines, the last line break included."""
    return _Builder(languages).rules


class _Builder:
    def __init__(self, languages: Sequence[Language]) -> None:
        self.rules: dict[str, Expr] = {ROOT: Ref(MARKDOWN), MARKDOWN: Ref("md--line")}
        self._languages = languages
        self._free_tags: dict[frozenset[str], Expr] = {}
        self._line = Ref("md--line")
        self._line_end = alt(seq(LINE_BREAK, self._line), EMPTY)
        self._prose = Ref("md--prose")
        self._rest_of_line = self._rule("rest", seq(any_number(none_of("`\n")), LINE_BREAK))
        self._after_block = self._rule("end", seq(any_number(one_of(_BLANK)), self._line_end))
        for language in languages:
            tags = alt(*(seq(*map(_either_case, tag)) for tag in language.tags))
            rest = alt(LINE_BREAK, seq(one_of(_BLANK), self._rest_of_line))
            self.rules[tag_rule(language.hole)] = seq(any_number(one_of(" \t")), tags, rest)
        self._add_prose()

    def _rule(self, name: str, body: Expr) -> Ref:
        self.rules[f"md--{name}"] = body
        return Ref(f"md--{name}")

    def _other_than(self, characters: str, then: Expr) -> Expr:
        return seq(none_of(characters + "\n"), then)

    def _add_prose(self) -> None:
        """A fence after spaces or a list's marker is indented."""
        prose, indent, number = self._prose, Ref("md--indent"), Ref("md--number")
        self._rule("prose", alt(self._other_than("", prose), self._line_end))
        space = seq(one_of(" \t"), indent)
        bullet = self._rule("bullet", alt(space, self._other_than(" \t", prose), self._line_end))
        digit = seq(one_of(_DIGITS), number)
        not_digit = self._other_than(_DIGITS + ".)", prose)
        self._rule("number", alt(digit, seq(one_of(".)"), bullet), not_digit, self._line_end))
        text = self._other_than(" \t`~-+*" + _DIGITS, prose)
        start = self._rule(
            "start", alt(text, space, seq(one_of("-+*"), bullet), digit, self._line_end)
        )
        for name, indented in (("line", False), ("indent", True)):
            self._rule(name, alt(start, *(self._opening(mark, indented) for mark in "`~")))

    def _opening(self, mark: str, indented: bool) -> Expr:
        """A run of marks, and whatever it turns out to open."""
        stem, longest = _stem(mark), LONGEST[mark, indented]
        too_few = self._rule(f"no-{stem}", alt(self._other_than(mark, self._prose), self._line_end))
        stem += "i" * indented
        rest: Expr = Ref(f"md--{stem}{longest}")
        for length in range(longest, _SHORTEST - 1, -1):
            block = self._block(mark, length, indented)
            rest = self._rule(f"{stem}{length}", alt(seq(Literal(mark), rest), block))
        for _ in range(_SHORTEST - 1):
            rest = alt(seq(Literal(mark), rest), too_few)
        return seq(Literal(mark), rest)

    def _block(self, mark: str, length: int, indented: bool) -> Expr:
        """From the end of the opening fence."""
        name = f"{_stem(mark)}{'i' * indented}{length}"
        judged = [each for each in self._languages if each.may_be_indented or not indented]
        margin = any_number(one_of(" \t")) if indented else Repeat(Literal(" "), 0, _MAX_INDENT)
        closing = seq(margin, Literal(mark * length), any_number(Literal(mark)), self._after_block)
        if judged:
            closing = self._rule(f"{name}-end", closing)
        free_tag = self._free_tag(frozenset(tag for each in judged for tag in each.tags))
        return alt(
            *(seq(Ref(tag_rule(each.hole)), Ref(each.hole.rule), closing) for each in judged),
            seq(free_tag, self._free_block(name, mark, length, indented)),
            self._no_block(mark),
        )

    def _no_block(self, mark: str) -> Expr:
        """The reply ends on this line, or a backtick makes inline code of it."""
        first, other = (none_of(marks + "\n") for marks in ("`~", "`"))
        inline = optional(seq(Literal("`"), self._prose))
        line = self._rule("inline", optional(seq(first, any_number(other), inline)))
        other_mark = seq(Literal("~" if mark == "`" else "`"), self._prose)
        return self._rule(f"bad-{_stem(mark)}", alt(line, other_mark))

    def _free_block(self, name: str, mark: str, length: int, indented: bool) -> Expr:
        """Any lines, up to a closing fence or the end of the reply."""
        start, inside = Ref(f"md--{name}-line"), Ref(f"md--{name}-in")
        stem, spaces = _stem(mark), " \t" if indented else " "
        line_end = self._rule(f"{name}-nl", alt(seq(LINE_BREAK, start), EMPTY))

        def other_than(kind: str, characters: str) -> Expr:
            return seq(self._rule(f"not-{kind}", none_of(characters + "\n")), inside)

        self._rule(f"{name}-in", alt(other_than("nl", ""), line_end))
        too_few = self._rule(f"{name}-few", alt(other_than(stem, mark), line_end))
        blanks = seq(Repeat(one_of(_BLANK), 1, None), none_of(_BLANK + "\n"))
        spoilt = self._rule(f"past-{stem}", alt(blanks, none_of(_BLANK + mark + "\n")))
        more = seq(Literal(mark), Ref(f"md--{name}-all"))
        run: Expr = self._rule(f"{name}-all", alt(more, self._after_block, seq(spoilt, inside)))
        for _ in range(length - 1):
            run = alt(seq(Literal(mark), run), too_few)
        text = other_than(f"{stem}-{len(spaces)}", spaces + mark)
        unindented = alt(seq(Literal(mark), run), text, line_end)
        if indented:
            return self._rule(f"{name}-line", alt(seq(one_of(spaces), start), unindented))
        unindented = self._rule(f"{name}-0", unindented)
        margin: Expr = inside
        for _ in range(_MAX_INDENT + 1):
            margin = alt(seq(Literal(" "), margin), unindented)
        return self._rule(f"{name}-line", margin)

    def _free_tag(self, tags: frozenset[str]) -> Expr:
        """The rest of an opening line whose first word is none of these."""
        if tags not in self._free_tags:
            name = f"free{len(self._free_tags) + 1}"
            word = Ref(f"md--{name}")
            leading = seq(one_of(" \t"), word)
            starts = self._not_tag(tags, " \t~", name)
            tilde = seq(Literal("~"), self._rest_of_line)
            first = self._rule(f"{name}-first", alt(leading, starts))
            self._rule(name, alt(first, tilde))
            self._free_tags[tags] = first
        return self._free_tags[tags]

    def _not_tag(self, rests: frozenset[str], barred: str, name: str, depth: int = 1) -> Expr:
        letters = sorted({rest[0] for rest in rests if rest})
        barred += "".join(letter + letter.upper() for letter in letters) + _BLANK * ("" in rests)
        options = [self._other_than(barred + "`", self._rest_of_line)]
        for letter in letters:
            longer = frozenset(rest[1:] for rest in rests if rest[:1] == letter)
            after = self._not_tag(longer, "", name, depth + 1)
            if longer == {""}:
                after = self._rule("longer", after)
            elif depth % 8 == 0:  # parentheses may not nest without end
                after = self._rule(f"{name}-{len(self.rules)}", after)
            options.append(seq(_either_case(letter), after))
        return alt(*options, *[LINE_BREAK] * ("" not in rests))


def _stem(mark: str) -> str:
    """Backtick or tilde. Names are most of this grammar's bytes."""
    return "b" if mark == "`" else "t"


def _either_case(letter: str) -> Expr:
    return one_of(letter + letter.upper())
