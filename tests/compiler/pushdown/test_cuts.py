"""Where a call may end, and what becomes of a conflict that can nest."""

from support.stages import check

from tsgbnf.compiler.pushdown.cuts import FORKS, MERGED, UNCOUNTED


def test_a_callee_that_could_run_on_into_its_sequel_is_joined_to_it():
    check(
        "pushdown",
        before="""
        s = t "!" "!" | "x" t "?"
        t = "a" "b" "c" "d" "e" "f" "g" "h" "!"?
        """,
        after="""
        s = "x" s.1 s.2 | "a" t.1 s.2
        s.1 = "a" t.2 "?"
        s.2 = @end
        t.1 = "b" "c" "d" "e" "f" "g" "h" "!" "!" t.3
        t.2 = "b" "c" "d" "e" "f" "g" "h" t.3
        t.3 = "!" | ""
        """,
    )


def test_undecided_brackets_merge_from_the_second():
    check(
        "pushdown",
        before="""
        s = a "=" "x" | b ";"
        a = "[" (a | "x") "]"
        b = "[" (b | "x" | "1") "]"
        """,
        after="""
        s = "[" a.1
        s.1 = "=" "x" s.2 | ";" s.2
        s.2 = @end
        a.1 = "x" a.2 s.1 | "[" a.3 a.2 s.1 | "1" a.2 ";" s.2
        a.2 = "]"
        a.3 = ("x" | "1") a.2 | "[" a.3 a.2
        """,
        notes=[MERGED],
    )


def test_exact_forks_at_undecided_brackets():
    check(
        "pushdown",
        before="""
        s = a "=" "x" | b ";"
        a = "[" (a | "x") "]"
        b = "[" (b | "x" | "1") "]"
        """,
        after="""
        s = "[" a.1
        s.1 = "=" s.3 | ";" s.4
        s.2 = ";" s.4
        s.3 = "x" s.4
        s.4 = @end
        a.1 = "x" a.2 s.1 | "[" a.3 a.2 "=" s.3 | "[" b.1 a.2 s.2 | "1" a.2 s.2
        a.2 = "]"
        a.3 = "x" a.2 | "[" a.3 a.2
        b.1 = ("x" | "1") a.2 | "[" b.1 a.2
        """,
        exact=True,
        notes=[FORKS],
    )


def test_an_optional_tail_is_counted_and_then_loops():
    check(
        "pushdown",
        before='s = "if" s ("else" s)? | "x"',
        after="""
        s = "if" s.1 s.2 | "x" s.2
        s.1 = "if" s.3 | "x" s.4
        s.2 = @end
        s.3 = "if" s.5 | "x" s.6
        s.4 = "else" s.7 | ""
        s.5 = "if" s.5 | "x" s.8
        s.6 = "else" s.1 | ""
        s.7 = "if" s.1 | "x"
        s.8 = "else" s.5 | ""
        """,
        profile="[tuning]\nexact_recursion = 1",
        notes=[UNCOUNTED],
    )


def test_exact_forks_at_an_optional_tail():
    check(
        "pushdown",
        before='s = "if" s ("else" s)? | "x"',
        after="""
        s = "if" s.1 s.2 | "x" s.2
        s.1 = "if" s.3 | "x" s.4
        s.2 = @end
        s.3 = "if" s.3 s.4 | "x" s.5
        s.4 = "else" s.6 | ""
        s.5 = "else" s.1 | ""
        s.6 = "if" s.1 | "x"
        """,
        profile="[tuning]\nexact_recursion = 1",
        exact=True,
        notes=[FORKS],
    )
