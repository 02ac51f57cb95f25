"""The one-line forms of the notation that stand in for a scanner."""

import itertools
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.grammars import NAME, SPACE, S, choice, convert, grammar, pattern, repeat, seq

from tsgbnf.errors import TsgbnfError
from tsgbnf.runtime import Recognizer

ITEMS = grammar(
    {"file": repeat(seq(choice(S.name, S.text), ";")), "name": NAME, "note": pattern("#.*")},
    extras=[SPACE, S.note],
    externals=[S.text],
)
MARKUP = grammar(
    {
        "element": seq(S.start_tag, repeat(S.element), S.end_tag),
        "start_tag": seq("<", S.opening, ">"),
        "end_tag": seq("</", S.closing, ">"),
    },
    externals=[S.opening, S.closing],
)


def rules(**texts):
    lines = "".join(f"{name} = '''\n{text}\n'''\n" for name, text in texts.items())
    return f"[scanner.rules]\n{lines}"


@cache
def matcher(text):
    return Recognizer(convert(ITEMS, rules(text=text)).gbnf)


def test_content_stops_and_beats_comments(judge):
    text = r'''"'" (@content("'" | "\\" | "#{", /\\['n]/) | @immediate("#{") name "}")* "'"'''
    judge(
        convert(ITEMS, rules(text=text)),
        ["'';", "' a # b';", r"'\'\n';", "'a#{ b }#';", "'##{b}{';"],
        ["'a'b';", r"'\q';", "'a;"],
    )


def test_content_reads_the_variable_of_each(judge):
    text = r"""@each(q, "'" | "`", q @content(q)? @immediate(q))"""
    judge(convert(ITEMS, rules(text=text)), ["'`';", "`'`;", "'';"], ["'`;", "''';"])


def test_nested_comments_have_no_bound(judge):
    document = {**ITEMS, "extras": [SPACE, S.text]}
    document["rules"] = {"file": repeat(S.name), "name": NAME}
    judge(
        convert(document, rules(text='@nested("/*", "*/")')),
        ["a /**/ b", "a/* /* * / */ **/", "a" + "/*" * 40 + "*/" * 40],
        ["a /* /* */", "a /* */ */", "a /*/"],
    )


@given(st.lists(st.sampled_from(["(", "*", ")", "(*", "*)", "x"]), max_size=8).map("".join))
def test_nesting_agrees_with_a_counter(body):
    text, depth, at = f"{body}*)", 1, 0
    while at < len(text) and depth:
        step = {"(*": 1, "*)": -1}.get(text[at : at + 2], 0)
        depth, at = depth + step, at + 1 + abs(step)
    is_whole = depth == 0 and at == len(text)
    assert matcher('"(*" @nested_rest("(*", "*)")').accepts(f"(*{text};") == is_whole


def test_counted_delimiters(judge):
    text = '@counted("r" "#"{0,2} "\\"", "\\"" "#"{0,2}) | @counted("<"{2,3} "|", "|" ">"{2,3})'
    judge(
        convert(ITEMS, rules(text=text)),
        ['r"a";', 'r##"a"#b"##;', "<<|a|>>;", "<<<|a|>>|>>>;"],
        ['r#"a";', 'r"a"b";', "<<|a|>>>;", "<<<<|a|>>>>;"],
    )


def test_heredocs(judge):
    text = r'@heredoc("EOF" | "SQL", "<<" @tag "\n", "\n" /[ \t]*/ @tag)'
    judge(
        convert(ITEMS, rules(text=text)),
        ["<<EOF\nSQL\n a EOF\n  EOF;", "<<SQL\nSQL;", "<<SQL\n\nSQL;"],
        ["<<EOF\na\nSQL;", "<<EOF\nEOF\nEOF;", "<<END\nEND;", "<<EOF a\nEOF;"],
    )


def test_tag_lists(judge):
    listed = '@tags("a" | "ab", @original, opening, closing'
    judge(
        convert(MARKUP, rules(element=listed + ")")),
        ["<a></a>", "<ab><a></a><ab></ab></ab>"],
        ["<a></ab>", "<ab></a>", "<c></c>", "<a><ab></a></ab>"],
    )
    judge(
        convert(MARKUP, rules(element=listed + ", /[a-z]+/)")),
        ["<a><c></c></a>", "<abc></d>"],
        ["<a></c>", "<c></a>"],
    )


def test_a_name_that_is_tied_twice_takes_its_rules_in_turn(judge):
    document = grammar({"file": seq(S.mark, "-", S.mark, "-", S.mark)}, externals=[S.mark])
    profile = rules(file='@tie(@original, mark, "a", mark, "b")')
    judge(convert(document, profile), ["a-b-b"], ["a-a-b", "b-b-b"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('@not_before("a", "bc")', "one character long"),
        ('@token(@before("a", "b") "c")', "inside a larger token"),
        ("@content(/a+/)", "a list of at most"),
        ('@content("")', "delimiter is empty"),
        ('@content("a", "b", "c")', r"got 3 arguments\n.*@content\(stops, escapes\?\)"),
        ('@nested("(", name)', "a list of at most"),
        ('@counted("#"{0,2}, "#"{0,3})', "one count that is the same"),
        ('@heredoc("A", "<<" @tag, "A")', "needs `@tag`"),
        ("@tag", "no rule `@tag`"),
        ('@tie(name, file, "a")', "does not hold `file`"),
        ('@tie(file, ";", "a")', "only a name"),
        ('@each(a, ("x" | "y"){0,999}, a)', "a list of at most"),
    ],
)
def test_misuse_is_explained(text, message):
    with pytest.raises(TsgbnfError, match=message):
        convert(ITEMS, rules(text=text))


def test_an_entry_can_drop_rules_even_from_the_extras(judge):
    profile = rules(text='"1"') + '[entry]\nbare = "file"\n[entry_drop]\nbare = ["text", "note"]'
    judge(convert(ITEMS, profile, start="bare"), ["a;"], ["1;", "a; # b\n"])
    judge(convert(ITEMS, profile), ["1; # b\n"])
    with pytest.raises(TsgbnfError, match=r"entry_drop.bare: .*no rule `txet`"):
        convert(ITEMS, profile.replace('["text"', '["txet"'), start="bare")


def test_an_opener_with_a_precedence_must_close(judge):
    document = grammar({"file": seq(choice(S.text, pattern("[<a]+")), ";")}, externals=[S.text])
    judge(convert(document, rules(text='@counted("<"{2,3}, ">"{2,3})')), ["<<a;", "<<a>>;"])
    committed = convert(document, rules(text='@counted(@prec(1, "<"{2,3}), ">"{2,3})'))
    judge(committed, ["<a;", "<<a>>;", "<<< >> >>>;"], ["<<a;", "<<<a>>;"])


def test_content_holds_a_false_start_of_a_long_stop(judge):
    text = '"<b>" @content("</b>")? "</" "b" ">"'
    judge(convert(ITEMS, rules(text=text)), ["<b></a></b<</b>;"], ["<b></b>a</b>;"])


def test_content_never_spells_a_stop_that_is_a_run(judge):
    text = '"[" @content(">>>")* @immediate(">>>")'
    bodies = ["".join(chars) for n in range(7) for chars in itertools.product("a>", repeat=n)]
    valid = [body for body in bodies if f"{body}>>>".index(">>>") == len(body)]
    judge(
        convert(ITEMS, rules(text=text)),
        [f"[{body}>>>;" for body in valid],
        [f"[{body}>>>;" for body in bodies if body not in valid],
    )


def test_two_names_come_together_or_not_at_all(judge):
    line = seq(repeat(choice(S.name, S.marker)), ";", repeat(S.body))
    document = grammar({"line": line, "name": NAME}, externals=[S.marker, S.body], extras=[SPACE])
    profile = rules(marker='"<<"', body='"!"', line="@together(@original, marker, body)")
    judge(convert(document, profile), ["a;", "a << b;!", "<< <<;!!"], ["a;!", "a <<;"])


def test_an_unlisted_tag_is_not_taken_for_the_word(judge):
    document = {**MARKUP, "rules": {**MARKUP["rules"], "name": NAME}, "word": "name"}
    element = 'name | @tags("p", @original, opening, closing, /[a-z]+/)'
    judge(convert(document, rules(element=element)), ["<pre>a</pre>", "<p></p>"], ["<p></pre>"])
