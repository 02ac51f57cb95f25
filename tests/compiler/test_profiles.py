"""The profile format, and the mechanisms that stand in for a scanner."""

import pytest
from support.grammars import (
    NAME,
    SPACE,
    S,
    choice,
    convert,
    grammar,
    optional,
    repeat,
    said,
    save,
    seq,
)

import tsgbnf
from tsgbnf.compiler.profiles.profile import read_profile
from tsgbnf.errors import GrammarError, ProfileError

CALLS = grammar(
    {
        "file": repeat(S.statement),
        "statement": choice(seq(S.value, S.end), seq("if", S.value, ":", S.body)),
        "value": choice(S.name, S.text, S.record, seq(S.value, "+", S.value), S.call),
        "call": seq(S.value, "(", optional(S.value), ")"),
        "record": seq("{", "}"),
        "name": NAME,
    },
    word="name",
    extras=[SPACE],
    externals=[S.end, S.body, S.text, S.unused],
)


def scanner(keys="", top="", **rules):
    rules = {"end": '";"', "body": "statement", "text": "/'[^']*'/", **rules}
    lines = "".join(f"{name} = '''\n{body}\n'''\n" for name, body in rules.items())
    return f"{top}\n[scanner]\n{keys}\n[scanner.rules]\n{lines}"


def test_undefined_externals_are_listed():
    with pytest.raises(GrammarError, match=r"grammar.json:\d+: .*: body, end, text\n.*tsgbnf init"):
        convert(CALLS)


def test_dropping_externals_reports_the_loss(judge):
    result = convert(CALLS, "[scanner.rules]\nend = '\";\"'", drop_externals=True)
    judge(result, ["a+b;"], ["if a: b;", "'x';"])
    assert said(result, "narrower", "dropped: body, text")


def test_loose_keeps_the_scanner_and_skips_the_tightening(judge):
    profile = scanner(top='reserved = ["if"]\ndrop = ["record"]')
    judge(convert(CALLS, profile), ["a;"], ["a+if;", "{};", ""])
    judge(convert(CALLS, profile, loose=True), ["a+if;", "{};", ""], ["a"])


def test_automatic_semicolons(judge):
    end = '";" | @ahead(@end) | @new_line @not_ahead("(" | "+")'
    result = convert(CALLS, scanner(end=end))
    judge(result, ["a\nb", "a\n+b\n(c);d", "if a: b\nc"], ["a b", "a\n+", "a\n(b c)"])


def test_conditions_on_the_gap(judge):
    call = 'value @touching "(" ")" | value @spaced @same_line "[" "]"'
    judge(convert(CALLS, scanner(call=call)), ["a();", "a [];"], ["a ();", "a[];", "a\n[];"])


def test_delimiters_counted_named_and_tied(judge):
    text = r"""
        @each(n, "="{0,2}, @token("[" n "[" @through("]" n "]")))
      | @each(tag, "A" | "BC", @token("<" tag " " @through(tag ">")))
      | @each(q, "'" | "`", @token(q @until(q) q))"""
    judge(
        convert(CALLS, scanner(text=text)),
        ["[=[ ]] ]==] ]=];", "<BC A> BC>;", "'`';", "`'`;"],
        ["[[ ]] ]];", "[===[ ]===];", "<A BC>;", "<D D>;", "'`;"],
    )


def test_nested_comments(judge):
    note = r'"/*" (@immediate(/[^*\/]+|[*\/]/) | @touching note)* @immediate("*/")'
    result = convert(CALLS, scanner('extras = "@original | note"', note=note))
    judge(result, ["a /* b /* * */ / **/;", "/**/a;"], ["a /* /* */;", "a /* */ */;"])


INDENTED = scanner(
    'line_breaks = "in-brackets"',
    statement="@margin @original",
    end='""',
    body="@indented(statement+)",
)


def test_the_first_block_fixes_the_width(judge):
    judge(
        convert(CALLS, INDENTED),
        ["a", "\nif a:\n  if b:\n    c\n\n  d \ne\n", "if a:\r\n\tb(\nc\n )\r\n", "if a:\n    b"],
        [
            " a",
            "a b",
            "if a:\nb",
            "if a:\n",
            "a +\nb",
            "if a:\n  b\n   c",
            "if a:\n  b\nif c:\n    d",
        ],
    )


def test_flags_set_the_width_and_the_depth(judge):
    result = convert(CALLS, INDENTED, indent="tab", max_depth=2)
    judge(result, ["if a:\n\tif b:\n\t\tc"], ["if a:\n  b", "if a:\n\tif b:\n\t\tif c:\n\t\t\td"])
    assert said(result, "narrower", "2 deep")


def test_a_shifted_block_starts_at_any_column(judge):
    rules = {
        "statement": '@margin @original (@past_margin(2) "!")?',
        "end": '""',
        "body": "@shifted(1, statement+ | body)",
    }
    result = convert(CALLS, scanner('line_breaks = "in-brackets"', **rules), max_depth=1)
    judge(
        result,
        ["if a:\n b\n if c:\n    d\ne", "if a:\n   b\n     !", "a\n      !"],
        ["if a:\nb", "if a:\n   b\n  c", "if a:\n     b", "a\n !"],
    )
    assert said(result, "narrower", "column 4")


@pytest.mark.parametrize(
    ("body", "message"),
    [("@shifted(0, statement)", "1 to 9"), ("@shifted(1, @indented(statement))", "do not mix")],
)
def test_columns_are_checked(body, message):
    with pytest.raises(tsgbnf.TsgbnfError, match=message):
        convert(CALLS, scanner(end='""', body=body))


def test_without_stops_at_brackets(judge):
    statement = '@edit(@original, "if" value, "if" @without(value, record))'
    result = convert(CALLS, scanner(statement=statement))
    judge(result, ["if a({}): {};"], ["if {}: a;", "if a+{}: a;"])


def test_an_inner_replacement_puts_a_rule_back(judge):
    rules = {
        "statement": '@edit(@original, "if" value, "if" @without(value, record))',
        "call": 'value open value ")" | "<" @replace(value, record, record) "!"',
        "open": '"("',
    }
    judge(convert(CALLS, scanner(**rules)), ["a({});", "if <{}!: a;"], ["if a({}): a;"])


def test_a_carriage_return_that_needs_its_line_feed(judge):
    result = convert(CALLS, scanner(r"extras = '/ |\r?\n/'", end="@new_line | @ahead(@end)"))
    judge(
        result, ["a\r\nb \r\n\r\n", "\r\na+\r\nb", "a" + "\r\n" * 12], ["a+\rb", "a\r", "a\r\r\nb"]
    )


def test_a_carriage_return_ends_a_line_where_margins_count(judge):
    profile = INDENTED.replace("[scanner]", "[scanner]\nextras = '/ |\\r?\\n/'")
    judge(convert(CALLS, profile), ["if a: \r\n\r\n  b(\r\nc)\r\nd\r\n"], ["a+\rb", "if a\r:\n  b"])


def test_a_rule_limited_to_a_list(judge):
    profile = scanner(text='"@" table', table="name") + '[limit]\ntable = ["users", "a\\"b"]'
    judge(convert(CALLS, profile), ["@users+users;", '@a"b;'], ["@user;", "@usersx;"])


def test_the_word_rule_limited_to_a_list(judge):
    profile = scanner(top='reserved = ["if"]') + '[limit]\nname = ["a", "ab", "ifa"]'
    judge(convert(CALLS, profile), ["a+ab;", "if a: ifa(a);"], ["b;", "aa;", "ifab: a;", "if;"])


@pytest.mark.parametrize("rule", ["name", "value"])
@pytest.mark.parametrize("word", ["if", "IF"])
def test_a_limit_refuses_a_reserved_word(rule, word):
    profile = scanner(top="""reserved = '"if"i' """) + f'[limit]\n{rule} = ["a", "{word}"]'
    with pytest.raises(ProfileError, match=f"limit.{rule}: `{word}` is a reserved.*\n.*quotes"):
        convert(CALLS, profile)


@pytest.mark.parametrize("text", ['"@"? "if" | name', "@unreserved(name)"])
def test_a_limit_keeps_a_reserved_word_that_the_rule_could_be(judge, text):
    profile = scanner(top='reserved = ["if"]', text='"#" tag', tag=text) + '[limit]\ntag = ["if"]'
    judge(convert(CALLS, profile), ["#if;"], ["#a;"])


def test_entry_points_and_start(judge):
    profile = scanner() + "[entry]\nsum = 'name (\"+\" name)+'"
    judge(convert(CALLS, profile, start="sum"), ["a + b"], ["a", "a+b;"])
    judge(convert(CALLS, profile, start="call"), ["a+b(c)"], ["a"])
    with pytest.raises(GrammarError, match=r"no rule `sun`.*\n.*did you mean `sum`"):
        convert(CALLS, profile, start="sun")


def test_a_profile_extends_a_bundled_one(judge, tmp_path):
    path = tmp_path / "my profile.TOML"
    path.write_bytes(b'\xef\xbb\xbfversion = 1\r\nextends = "example"\r\ndrop = ["loop"]')
    judge(tsgbnf.convert(path), ["show 1;"], ["while 1 {}", "show let;"])


def test_a_bundled_profile_applies_by_name_with_a_notice(judge, tmp_path):
    rules = {"document": repeat(S._value), "_value": choice(S.number, S.string)}
    source = grammar({**rules, "number": "n", "string": "s"}, name="json")
    result = convert(source)
    judge(result, ["1"], ["n"])
    assert said(result, "notice", "`json`")
    assert result.profile.name == "json"
    judge(tsgbnf.convert(save(tmp_path, source), profile="none"), ["nn"], ["1"])


def test_another_version_of_a_bundled_grammar_is_told_how_to_go_on():
    with pytest.raises(ProfileError, match="--profile none"):
        convert(grammar({"document": "a"}, name="json"))
    assert convert(grammar({"s": "a"}, name="sqlite")).profile is None


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("\nreserve = []", r":3: reserve: there is no such key\n.*did you mean `reserved`"),
        ("drop = 'call'", r":2: drop: .*\n.*a list of strings"),
        ("drop = ['cal']", r":2: drop: the grammar has no rule `cal`"),
        ("drop = ['\"%\"']", r":2: drop: .*token"),
        ("[rules]\n\ncall = 'value ('", r":4: rules.call: the rule ends too early"),
        ("[rules]\ncall = 'valu'", r":3: rules.call: .*`valu`\n.*did you mean `value`"),
        ("[rules]\ncal = 'value'", r":3: rules.cal: .*\n.*did you mean `call`"),
        ("[rules]\ncall = '/(?=a)/'", r":3: rules.call: regex"),
        ("[rules]\ncall = '@tokn(name)'", r":3: rules.call: .*\n.*@token"),
        (
            "[rules]\ncall = '@edit(@original, name, value)'",
            r":3: rules.call: `@edit` does not find",
        ),
        ("[rules]\ncall = 'name{5000}'", r":3: rules.call: .*count"),
        ("[rules]\ncall = '" + "(" * 999 + "name" + ")" * 999 + "'", r":3: rules.call: .*too deep"),
        ("[scanner]\nline_breaks = 'never'", r":3: scanner.line_breaks"),
        ("grammar = 'other'", r":2: grammar: it is for the grammar `other`"),
        ("extends = 'jav'", r":2: extends: .*\n.*`java`"),
        ("[source]\ngrammar = 'g'\nnpm = '--evil'", r":4: source.npm"),
        ("\n[rules", r":3: invalid TOML"),
    ],
)
def test_a_wrong_profile_is_told_by_line_and_key(profile, message):
    with pytest.raises(ProfileError, match="profile.toml" + message):
        convert(CALLS, profile)


@pytest.mark.parametrize("text", ["", "version = 2"])
def test_the_version_is_checked(tmp_path, text):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(ProfileError, match="reads version 1"):
        read_profile(tmp_path / "p.toml")


def test_an_unsupported_language_says_why_not():
    with pytest.raises(GrammarError, match="it is all scanner"):
        convert(CALLS, 'unsupported = "it is all scanner\\nwrite it as GBNF"')


def test_loose_tuning_applies_only_when_loose(judge):
    source = grammar(
        {
            "e": choice("a", "1", seq("[", repeat(S.e), "]"), seq(S.p, "=", S.e)),
            "p": choice("a", seq("[", repeat(S.p), "]")),
        }
    )
    profile = "[tuning]\nexact_brackets = 3\n[loose_tuning]\nexact_brackets = 0"
    judge(convert(source, profile), ["[a]=1"], ["[1]=a"])
    judge(convert(source, profile, loose=True), ["[a]=1", "[1]=a"], ["1=a"])


def test_only_an_external_token_is_said_to_stand_in_for_the_scanner():
    document = grammar({"s": seq(S.word, S.mark), "word": "a"}, externals=[S.mark])
    conversion = convert(document, "[scanner.rules]\nmark = '\"!\"'\nword = '\"b\"'")
    changed = {note.kind: note.rules for note in conversion.report if note.effect == "changed"}
    assert changed == {"stand-in": ("mark",), "rewritten": ("word",)}
