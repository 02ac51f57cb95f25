"""An edit in a user's profile holds, or is refused."""

import pytest
from support.grammars import NAME, SPACE, S, choice, grammar, repeat1, save, seq

import tsgbnf
from tsgbnf.compiler.profiles import profile as profiles
from tsgbnf.errors import ProfileError

SOURCE = grammar(
    {
        "file": repeat1(choice(seq(S.value, ";"), S.loop)),
        "loop": seq("while", S.value, ";"),
        "value": choice(S.name, S.call, S.member, S.wait, S.group),
        "call": seq(S.value, "(", S.value, ")"),
        "member": seq(S.value, ".", S.name),
        "wait": seq("await", S.value),
        "group": seq("[", S.value, "]"),
        "name": NAME,
    },
    name="toy",
    word="name",
    extras=[SPACE],
)
# As a tuned profile does, it leaves `call`, `member` and `wait` unused, and `loop` half used.
BUNDLED = """version = 1
grammar = "toy"
reserved = ["while", "await"]
source.grammar = "grammar.json"
entry.value = 'value'
[rules]
value = '"await"? (name | @replace(_atom, _hook, group)) ("(" value ("." name)? ")" | "." name)*'
_atom = '_hook | "{" "while" value "}"'
_hook = '"?"'
[spelt_out]
call.value = '"(" value ("." name)? ")"'
member.value = '"." name'
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    folder = tmp_path / "bundled"
    folder.mkdir()
    save(folder, SOURCE)
    (folder / "toy.toml").write_text(BUNDLED)
    monkeypatch.setattr(profiles, "BUNDLED", folder)
    monkeypatch.setattr(profiles, "known_names", dict)

    def convert(text, head='version = 1\nextends = "toy"\n', **options):
        (tmp_path / "mine.toml").write_text(head + text)
        return tsgbnf.convert("toy", profile=tmp_path / "mine.toml", **options)

    return convert


def named(conversion, kind):
    return [rule for note in conversion.report if note.kind == kind for rule in note.rules]


@pytest.mark.parametrize("text", ['drop = ["call"]', "rules.call = '@nothing'"])
def test_a_rule_that_is_spelt_out_is_cut_from_where_it_stands(mine, judge, text):
    judge(mine(text), ["a.b;", "[a];"], ["a(b);", "[a.b(c)];"])


@pytest.mark.parametrize("names", [["call", "member"], ["member", "call"]])
def test_one_cut_does_not_hide_another(mine, judge, names):
    result = mine(f"drop = {names}")
    judge(result, ["await a;"], ["a(b);", "a.b;"])
    assert named(result, "dropped") == ["call", "member"]


def test_a_part_may_be_replaced(mine, judge):
    text = """drop = ["wait"]\nspelt_out.wait.value = ['"await"?', '"!"?']"""
    judge(mine(text), ["!a;", "a(b);"], ["await a;"])


def test_a_cut_follows_the_users_own_edit_or_is_refused(mine, judge):
    judge(mine("""drop = ["call"]\nrules.value = '@original | "1"'"""), ["1;"], ["a(b);"])
    with pytest.raises(ProfileError, match="drop: `call` cannot be dropped, since `value`"):
        mine("""drop = ["call"]\nrules.value = 'name ("(" ")")?'""")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('drop = ["wait"]', "drop: the output does not use `wait`.*\n.*edit `value`"),
        ("rules.wait = '@nothing'", "rules.wait: the output does not use `wait`"),
        ("rules.call = 'name'", "rules.call: .*\n.*list it under `drop`, or edit `value`"),
        ('limit.member = ["a"]', "limit.member: the output does not use `member`"),
        ("rules.file = '@without(@original, call)'", "rules.file: the output does not use `call`"),
        ("""rules.file = '@without(@original, "whlie")'""", 'does not use `"whlie"`'),
        ('drop = ["_hook"]', "does not use `_hook`"),
        ("rules.file = '@without(@original, typo)'", "rules.file: .* no rule `typo`"),
        ("rules.file = '@original | @nothing typo'", "no rule `typo`"),
        ("rules.file = '@original typo{0}'", "no rule `typo`"),
        ("lark.rules.file = 'typo'", "lark.rules.file: .* no rule `typo`"),
        ("lark.drop = ['typo']", "no rule `typo`"),
        ("entry.other = 'typo'", "entry.other: .* no rule `typo`"),
        ("entry_drop.valeu = ['loop']", "no entry `valeu`\n.*did you mean `value`"),
        ("entry_drop.value = ['typo']", "no rule `typo`"),
        ("rules.while = '@nothing'", "no rule `while`, and the profile does not use it"),
        ("""rules.valeu = 'valeu "+" name | name'""", "no rule `valeu`.*\n.*did you mean `value`"),
        ("spelt_out.cal.value = 'name'", "no rule `cal`"),
        ("spelt_out.call.value = ['name']", "spelt_out.call.value: .*\n.*pairs"),
        ("spelt_out.call = 'name'", "spelt_out.call: it must be a table"),
    ],
)
def test_an_edit_that_would_change_nothing_is_refused(mine, text, message):
    with pytest.raises(ProfileError, match=message):
        mine(text)


def test_a_copy_of_the_bundled_profile_is_held_to_the_same(mine, judge):
    copy = BUNDLED.replace("grammar.json", "bundled/grammar.json")
    judge(mine(copy, head='drop = ["call"]\n'), ["a.b;"], ["a(b);"])
    with pytest.raises(ProfileError, match="does not use `call`"):
        mine(copy.partition("[spelt_out]")[0], head='drop = ["call"]\n')
    with pytest.raises(ProfileError, match="does not use `wait`"):
        mine(copy.replace("[rules]", "[rules]\nwait = 'name'"), head="")


def test_a_drop_inside_a_dropped_rule_and_a_replacement_everywhere_are_no_error(mine, judge):
    judge(mine('drop = ["_atom", "group"]'), ["a;"], ["[a];"])
    judge(mine("rules.file = '@without(@original, loop)'"), ["a;"], ["while a;"])


def test_what_only_another_entry_uses_is_not_reported(mine):
    assert named(mine('drop = ["loop"]'), "dropped") == ["loop"]
    assert named(mine('drop = ["loop"]', start="value"), "dropped") == []


def test_a_keyword_that_outlives_its_rule_is_reported(mine):
    assert named(mine('drop = ["loop"]'), "keyword-left") == ["_atom"]
    assert named(mine('drop = ["loop", "_atom"]'), "keyword-left") == []


def test_an_edit_of_a_rule_that_is_also_spelt_out_is_reported(mine):
    text = """rules.loop = '"while" name ";"'\nspelt_out.loop._atom = '"while" value'"""
    assert named(mine(text), "partly-edited") == ["_atom"]


def test_loose_never_loses_a_restriction_in_silence(mine):
    assert named(mine('drop = ["call"]', loose=True), "left-out") == ["call"]
    with pytest.raises(ProfileError, match="cannot be dropped under --loose"):
        mine('scanner.drop = ["call"]', loose=True)
