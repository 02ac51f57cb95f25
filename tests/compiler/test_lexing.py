"""What tree-sitter's lexer does, restated without a lexer."""

import pytest
from support.grammars import (
    NAME,
    SPACE,
    S,
    choice,
    convert,
    grammar,
    immediate,
    optional,
    pattern,
    repeat,
    repeat1,
    said,
    seq,
    token,
    wrap,
)

HASH = {"comment": pattern("#.*")}


def worded(rules, **keys):
    return grammar({**rules, "name": NAME}, **{"word": "name", "extras": [SPACE], **keys})


def test_a_word_may_not_touch_a_word(judge):
    result = convert(worded({"s": choice(seq("return", S.name, ";"), seq("if", "do"))}))
    judge(result, ["return x;", "return\nx ;", "if do"], ["returnx;", "ifdo", "return ;"])


def test_keywords_may_touch_without_a_word_rule(judge):
    judge(convert(grammar({"s": seq("if", "do")}, extras=[SPACE])), ["ifdo", "if do"], ["i fdo"])


def test_without_a_word_rule_a_keyword_runs_into_a_name_only_under_loose(judge):
    source = grammar({"s": seq("message", S.name, ";"), "name": NAME}, extras=[SPACE])
    judge(convert(source), ["message m;"], ["messagem;"])
    judge(convert(source, loose=True), ["message m;", "messagem;"], ["message;"])


def test_a_keyword_touches_a_name_where_the_grammar_needs_it_to(judge):
    source = grammar({"s": seq("is", immediate(NAME), ";", NAME)}, extras=[SPACE])
    judge(convert(source), ["isodd;x"], ["is odd;x"])


def test_no_space_is_needed_after_a_rule_that_might_end_in_a_word(judge):
    value = choice(S.name, seq("(", S.e, ")"), seq(S.e, "+", S.e))
    rules = {"s": repeat1(choice(seq("if", S.e, "then"), seq(S.e, ";"))), "e": value}
    judge(convert(worded(rules)), ["if(a)then", "if a+(b)then a;", "if a then"], ["if athen"])


def test_a_brace_that_starts_no_count_is_plain(judge):
    judge(convert(grammar({"s": pattern("a{|{b}|c{2}")})), ["a{", "{b}", "cc"], ["c{2}"])


def test_a_keyword_is_a_name_where_it_is_not_expected(judge):
    rules = {"s": choice(seq("if", "(", ")"), seq(S.name, "=", S.name))}
    judge(convert(worded(rules)), ["x = if", "iffy = i", "i = x"], ["if = x"])


def test_reserved_words_and_their_contexts(judge):
    member = wrap("RESERVED", S.name, context_name="members")
    rules = {"s": choice(seq("if", "!"), seq("=", S.name, optional(seq(".", member))))}
    reserved = {key: [seq(word)["members"][0] for word in words] for key, words in
                {"global": ["if"], "members": ["new"]}.items()}  # fmt: skip
    result = convert(worded(rules, reserved=reserved))
    judge(result, ["=a.if", "=new", "=iff.newer"], ["=if", "=a.new"])


def test_the_longest_token_wins(judge):
    result = convert(grammar({"s": choice(seq("a", "b", "x"), seq("ab", "y"))}, extras=[SPACE]))
    judge(result, ["a bx", "aby"], ["abx", "a by"])


def test_two_operators_do_not_make_a_third(judge):
    sum_ = choice(S.name, seq(S.e, "+", S.e), seq("+", S.e), seq(S.e, "++"))
    judge(convert(worded({"e": sum_})), ["a+ +b", "a++", "a+++b", "++a"], ["a++b", "a+ +"])


def test_a_longer_token_spelt_by_three_is_reported_and_exact_refuses_it(judge):
    source = grammar({"s": choice(seq("a", "b", "c", "x"), seq("abc", "y"))}, extras=[SPACE])
    assert said(convert(source), "wider", '"a"')
    judge(convert(source, exact=True), ["a bcx", "abcy"], ["abcx"])


def test_precedence_beats_length(judge):
    rules = {"s": choice(seq(token("a", 1), "b"), seq(pattern("ab+"), "!"))}
    judge(convert(grammar(rules)), ["ab"], ["ab!", "abb!"])


def test_a_string_beats_a_pattern_of_the_same_length(judge):
    rules = {"s": choice(seq(pattern("[ab]"), "1"), seq("a", "2"))}
    judge(convert(grammar(rules)), ["a2", "b1"], ["a1", "b2"])


def test_of_two_patterns_the_one_defined_first_wins(judge):
    rules = {
        "s": choice(seq(S.later, "1"), S.t),
        "t": seq(pattern("[ab]"), "2"),
        "later": pattern("[ac]"),
    }
    judge(convert(grammar(rules)), ["a2", "c1"], ["a1"])


def test_two_slashes_open_a_comment(judge):
    rules = {"s": seq(S.name, "/", optional("/"), S.name), "comment": pattern("//.*")}
    result = convert(worded(rules, extras=[SPACE, S.comment]))
    judge(result, ["a/ /b", "a/b//c", "a//c\n/b", "a/ //c\nb"], ["a//b", "a///c\nb"])


def test_a_token_that_starts_like_a_comment_leaves_the_other_comments(judge):
    rules = {"s": seq(optional(pattern("<<[a-z]*>")), "a"), "comment": pattern("<(<|[a-z]+)>")}
    judge(convert(grammar(rules, extras=[S.comment])), ["<b><<c>a"], ["<<c><<c>a"])


def test_a_keyword_beside_a_token_spelt_like_a_word(judge):
    pair = pattern("[0-9a-f]{2}")
    rules = {"s": choice(seq("#", pair, repeat(seq(optional("x"), pair))), S.name)}
    judge(convert(worded(rules)), ["#aaxbb0c"], ["#aax"])


def test_a_rule_as_an_extra_may_end_in_an_empty_token(judge):
    rules = {"s": seq("a", "b"), "note": seq("#", pattern(".*")), "aside": pattern("<[^>]*>")}
    result = convert(grammar(rules, extras=[SPACE, S.note, S.aside]))
    judge(result, ["a#\nb", "a# c\nb#", "a#<\nb"], ["a#b"])


def test_no_extras_key_means_no_extras(judge):
    judge(convert(grammar({"s": seq("a", "b")})), ["ab"], ["a b", " ab", "ab\n"])


def test_an_immediate_token_touches_the_one_before_even_across_rules(judge):
    rules = {"s": seq("a", S.t), "t": seq(immediate("b"), "c")}
    judge(convert(grammar(rules, extras=[SPACE])), ["ab c", " abc "], ["a bc"])


def test_string_content_is_not_a_comment_or_a_gap(judge):
    content = immediate(wrap("PREC", pattern('[^"\\n]+'), value=1))
    rules = {"s": seq('"', optional(content), immediate('"'), "!"), **HASH}
    result = convert(grammar(rules, extras=[SPACE, S.comment]))
    judge(result, ['" #a" #b\n!', '""!'], ['"#a\n"!'])


def test_a_newline_token_wins_over_whitespace_where_it_is_expected(judge):
    value = choice(S.name, seq(S.e, ".", S.name), seq(S.e, "+", S.e), seq("(", S.e, ")"))
    rules = {"s": repeat1(seq(S.e, "\n")), "e": value, **HASH}
    result = convert(worded(rules, extras=[SPACE, S.comment]))
    judge(
        result,
        ["a +\nb\n", "(a\n)\n", "a #c\n\n#d\nb\r\n", "a.\nb\n#end"],
        ["a\n.b\n", "a", "a b\n", "a #c"],
    )


def test_a_rule_as_an_extra_nests(judge):
    note = seq("<", repeat(choice("x", S.note)), ">")
    result = convert(grammar({"s": seq("a", "b"), "note": note}, extras=[SPACE, S.note]))
    judge(result, ["a<x <x<>> x>b<>", "<>ab"], ["a<x<>b", "a<a>b", "axb"])


def test_a_pattern_may_match_nothing(judge):
    rules = {"s": seq("`", pattern("[^`]*"), "`")}
    judge(convert(grammar(rules, extras=[SPACE])), ["``", "` a\n`"], ["`", "```"])


def test_end_of_input_node(judge):
    rules = {"s": repeat1(seq("a", choice(";", {"type": "EOF"})))}
    judge(convert(grammar(rules, extras=[SPACE])), ["a;a", "a; a; ", "a "], ["aa", "a a;"])


def test_nul_matches_nothing(judge):
    judge(convert(grammar({"s": seq("a", choice(";", "\0"))})), ["a;"], ["a"])


@pytest.mark.parametrize(
    ("regex", "flags", "accepts", "rejects"),
    [
        (r"\w\d\s", "", ["_1\v"], ["é1 ", "a٣ "]),
        (r"\W\D\S", "", ["-xé"], ["axx", "-1x", "-x "]),
        (r".", "", ["\r", "\u2028"], ["\n"]),
        (r"(?s).", "", ["\n"], [""]),
        (r"sé[k-m]", "i", ["SÉL", "sék"], ["\u017fék", "sé\u212a"]),
        (r"[^a]", "i", ["b"], ["a", "A"]),
        (r"a(?i:b)c", "", ["aBc"], ["aBC"]),
        (r"\p{Greek}\pL\P{Lu}", "", ["λé1"], ["aé1", "λ11", "λéÉ"]),
        (r"[[:alpha:]&&[^a-c]][a-z--x][a-c~~b-d]", "", ["dya", "Zyd"], ["aya", "dxa", "dyb"]),
        (r"[]a][\w-.][a-]", "", ["]--", "a.a"], ["b--"]),
        (r"\x41\u00e9\u{1F600}\U0001F600\-\/", "", ["Aé😀😀-/"], ["A"]),
        (r"a*?b++", "", ["aabb", "b"], ["a"]),
        (r"a{2,}b{1,}c{1,2}", "", ["aabbbcc"], ["aaabc", "aabccc"]),
        (r"(?<x>a|)(?:b)", "", ["ab", "b"], ["a"]),
    ],
)
def test_regex_dialect(judge, regex, flags, accepts, rejects):
    result = convert(grammar({"s": pattern(regex, flags=flags)}), unicode="exact")
    judge(result, accepts, rejects)


def test_unicode_modes(judge):
    source = grammar({"s": pattern(r"\p{L}+")})
    coarse, exact = convert(source), convert(source, unicode="exact")
    judge(coarse, ["é漢𐐀", "→"], ["1", "-"])
    judge(exact, ["é漢𐐀"], ["→"])
    judge(convert(source, unicode="ascii"), ["abc"], ["é"])
    assert said(coarse, "wider", "coarse")
    assert not said(exact, "wider")
    assert convert(source, exact=True).gbnf.splitlines()[1:] == exact.gbnf.splitlines()[1:]
    assert len(coarse.gbnf) < len(exact.gbnf) / 10


def test_coarse_classes_do_not_take_texts_from_one_another(judge):
    rules = {"s": choice(seq(pattern(r"\p{Ll}"), "1"), seq(pattern(r"\p{Lu}"), "2"))}
    judge(convert(grammar(rules)), ["é1", "É2"], ["a2", "A1"])


def test_text_in_a_grammar_stays_text(judge):
    text = 'x"\\] ::= #\n\té\x01a'
    result = convert(grammar({"root": seq(text, S.true), "true": repeat1(seq("(", ")"))}))
    judge(result, [text + "()"], [text])


def test_a_form_feed_is_skipped_under_loose_or_where_the_grammar_names_it(judge):
    source = grammar({"s": seq("a", "b")}, extras=[SPACE])
    judge(convert(source), ["a\t\r\nb"], ["a\fb"])
    assert said(convert(source), "narrower", "form feed")
    judge(convert(source, loose=True), ["a\fb", "a\vb"])
    judge(convert({**source, "extras": [pattern(r"[ \f]")]}), ["a\fb"], ["a\vb"])


def test_a_token_that_must_lengthen_the_last_one_here_may_not_touch_it(judge):
    path, root = pattern("[a-z]+/[a-z]"), pattern("/[a-z]")
    rules = {"s": choice(seq("a", root), seq(path, "!"), seq("(", "a", "/", ")"))}
    judge(convert(grammar(rules, extras=[SPACE])), ["a /b", "a/b!", "(a/)"], ["a/b"])


def test_a_word_that_only_lists_the_keywords_still_keeps_them_from_names(judge):
    rules = {"s": choice(seq("if", S.name), S.keyword), "keyword": pattern("if|do"), "name": NAME}
    judge(convert(grammar(rules, word="keyword", extras=[SPACE])), ["if a"], ["ifa"])
