"""Which token wins. Each line says what may not touch a token; one that never wins has no line."""

from support.stages import check


def test_the_longer_token_wins():
    check(
        "lexing",
        before='s = ("<" | "<=" | "=")+',
        after="""
        "<" = @not_before("=")
        "<=" = ""
        "=" = ""
        """,
    )


def test_only_expected_tokens_compete():
    check(
        "lexing",
        before='s = "<" "=" "<="',
        after="""
        "<" = ""
        "=" = ""
        "<=" = ""
        """,
    )


def test_a_pattern_beats_a_shorter_string():
    check(
        "lexing",
        before="""
        s = ("a" | long)+
        long = /ab/
        """,
        after="""
        "a" = @not_before("b")
        LONG = ""
        """,
    )


def test_a_string_beats_a_pattern_of_the_same_text():
    check(
        "lexing",
        before="""
        s = ("a" | other)+
        other = /[a]/
        """,
        after='"a" = ""',
    )


def test_precedence_beats_length():
    check(
        "lexing",
        before="""
        s = (short | long)+
        short = @prec(1, "a")
        long = /ab+/
        """,
        after='A = ""',
    )


def test_a_keyword_is_read_as_a_word_even_where_no_name_is_expected():
    check(
        "lexing",
        before="""
        s = "if" name
        name = /[a-z]+/
        """,
        after="""
        "if" = @not_before(/[a-z]/)
        NAME = @not_before(/[a-z]/)
        """,
        profile='word = "name"',
    )


def test_a_longer_token_that_may_not_complete_is_left_open():
    check(
        "lexing",
        before='s = ("." | "...")+',
        after="""
        "." = @unsure_before(".")
        "..." = ""
        """,
    )


def test_a_comment_competes_everywhere():
    check(
        "lexing",
        before="""
        s = ("/" | "x")+
        comment = @token("//" /.*/)
        """,
        after="""
        "/" = @not_before("/")
        "x" = ""
        """,
        profile="extras = '/ / | comment'",
    )
