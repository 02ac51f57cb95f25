"""Boxes become a network in which one letter leads one way. Each name after a letter is pushed."""

from support.stages import check


def test_a_call_starts_with_the_letter_that_chooses_it():
    check(
        "pushdown",
        before="""
        s = t "!" | "x" t "?"
        t = "a" "b" "c" "d" "e" "f" "g" "h"
        """,
        after="""
        s = "x" s.1 s.2 | "a" t.1 s.3 s.2
        s.1 = "a" t.1 "?"
        s.2 = @end
        s.3 = "!"
        t.1 = "b" "c" "d" "e" "f" "g" "h"
        """,
    )


def test_a_callee_is_inlined_only_while_it_has_a_rival():
    check(
        "pushdown",
        before="""
        s = t "!" | "a" "b" "?"
        t = "a" "b" "c" "d" "e" "f" "g" "h"
        """,
        after="""
        s = "a" s.1 @end
        s.1 = "b" s.2
        s.2 = "c" t.1 "!" | "?"
        t.1 = "d" "e" "f" "g" "h"
        """,
    )


def test_equal_brackets_are_one_call_with_both_sequels():
    check(
        "pushdown",
        before='s = "(" s ")" "a" | "(" s ")" "b" | "x"',
        after="""
        s = "x" s.1 | "(" s.2 ("a" | "b") s.1
        s.1 = @end
        s.2 = "x" s.3 | "(" s.2 ("a" | "b") s.3
        s.3 = ")"
        """,
    )


def test_brackets_part_where_their_contents_do():
    check(
        "pushdown",
        before='s = "(" "a" ")" "!" | "(" "b" ")" "?"',
        after="""
        s = "(" s.1
        s.1 = "a" s.2 "!" s.3 | "b" s.2 "?" s.3
        s.2 = ")"
        s.3 = @end
        """,
    )


def test_a_condition_on_the_next_token_prunes_edges():
    check(
        "pushdown",
        before='s = "a" @ahead("b") ("b" | "c")',
        after='s = "a" "b" @end',
    )


def test_a_text_needs_more_than_terminators():
    check(
        "pushdown",
        before='s = ";"* "a"?',
        after='s = ";" s | "a" @end',
    )
