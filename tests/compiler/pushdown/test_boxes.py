"""Rules become boxes. A name with no number starts a box, and `s'` is a box made from `s`."""

from support.stages import check

from tsgbnf.compiler.pushdown.boxes import FLATTENED


def test_left_recursion_becomes_a_loop():
    check(
        "boxes",
        before='s = s "b" | "a"',
        after="""
        s = s' @end
        s' = "a" s.1
        s.1 = "b" s.1 | ""
        """,
    )


def test_tail_recursion_becomes_a_jump():
    check(
        "boxes",
        before='s = "a" s | "b"',
        after="""
        s = s' @end
        s' = "a" s' | "b"
        """,
    )


def test_ambiguous_operators_become_one_loop():
    check(
        "boxes",
        before='s = s "+" s | "-" s | "x"',
        after="""
        s = s' @end
        s' = "-" s' | "x" s.1
        s.1 = "+" s' | ""
        """,
    )


def test_left_recursion_through_another_rule():
    check(
        "boxes",
        before="""
        s = t "a" | "x"
        t = s "b"
        """,
        after="""
        s = s' @end
        s' = "x" s.1
        s.1 = "b" "a" s.1 | ""
        """,
    )


def test_a_pair_of_brackets_gets_a_box():
    check(
        "boxes",
        before='s = "(" s ")" | "x"',
        after="""
        s = "x" s.1 | s' s.1
        s' = "(" s.2
        s.1 = @end
        s.2 = "x" s.3 | s' s.3
        s.3 = ")"
        """,
    )


def test_recursion_in_the_middle_gets_a_box():
    check(
        "boxes",
        before='s = "a" s "b" | "x"',
        after="""
        s = "x" s.1 | s' s.1
        s' = "a" s.2
        s.1 = @end
        s.2 = "x" s.3 | s' s.3
        s.3 = "b"
        """,
    )


def test_alternatives_share_their_start():
    check(
        "boxes",
        before='s = "a" "b" "c" | "a" "b" "d"',
        after='s = "a" "b" ("c" | "d") @end',
    )


def test_a_small_rule_is_copied():
    check(
        "boxes",
        before="""
        s = t "," t
        t = "a" "b"
        """,
        after='s = "a" "b" "," "a" "b" @end',
    )


def test_a_large_rule_is_called():
    check(
        "boxes",
        before="""
        s = t "," t
        t = "a" "b" "c" "d" "e" "f" "g" "h"
        """,
        after="""
        s = s' @end
        s' = t "," t
        t = "a" "b" "c" "d" "e" "f" "g" "h"
        """,
    )


def test_no_box_is_called_for_nothing():
    check(
        "boxes",
        before="""
        s = t "x"
        t = "a"*
        """,
        after='s = "x" @end | "a" s',
    )


def test_an_open_form_before_a_suffix_is_flattened():
    check(
        "boxes",
        before="""
        s = t "!" | s "!" | "x"
        t = "-" s
        """,
        after="""
        s = s' @end
        s' = "x" s.1 | "-" s.2
        s.1 = "!" s.1 | ""
        s.2 = "x" "!" s.1 | "-" s.2
        """,
        notes=[FLATTENED],
    )


def test_exact_keeps_it_a_call():
    check(
        "boxes",
        before="""
        s = t "!" | s "!" | "x"
        t = "-" s
        """,
        after="""
        s = s' @end
        s' = "x" s.1 | "-" s' "!" s.1
        s.1 = "!" s.1 | ""
        """,
        exact=True,
    )
