"""Put the marks in a dialect's rules, at the places that its profile names."""

from collections.abc import Iterator
from dataclasses import replace

from tsgbnf.compiler.ir.rule_graph import derives, nullable_rules, productive_rules, reachable_rules
from tsgbnf.compiler.ir.source import Gap, Rule, SourceGrammar, Text, Token, choice, repeat, seq
from tsgbnf.compiler.ir.tree import NOTHING, Choice, Repeat, Seq, Symbol, substitute
from tsgbnf.compiler.options import Options
from tsgbnf.compiler.profiles.notation import parse_notation
from tsgbnf.compiler.profiles.profile import Profile
from tsgbnf.errors import GrammarError, ProfileError, did_you_mean
from tsgbnf.schema.dialect import Dialect
from tsgbnf.schema.marks import HOLES, IN_WORD, Event, Hole
from tsgbnf.schema.spelling import WORD_CHARS


def with_marks(
    grammar: SourceGrammar, profile: Profile, dialect: Dialect, settings: Options
) -> SourceGrammar:
    marker = _Marker(grammar, profile)
    holes = {
        "table": Hole.TABLE,
        "column": Hole.COLUMN,
        "reference": Hole.REFERENCE,
        "owner": Hole.OWNER,
    }
    marker.refuse_restrictions([getattr(dialect, key) for key in holes])
    if dialect.functions and dialect.function not in profile.limit:
        holes["function"] = Hole.FUNCTION
    if dialect.table_functions:
        holes["table_function"] = Hole.TABLE_FUNCTION
    for key, hole in holes.items():
        marker.fill(key, getattr(dialect, key), hole)
    for name in dialect.quoted_texts:
        marker.fill("quoted_texts", name, Hole.QUOTED_TEXT, keep=True)
    for key, event in (("cores", Event.CORE), ("sources", Event.FROM), ("clauses", Event.CLAUSE)):
        marker.mark_starts(key, getattr(dialect, key), event)
    marker.mark_starts("opens", dialect.opens, Event.DEFINITION)
    marker.mark_ends("aliases", dialect.aliases, Event.ALIAS)
    marker.mark_ends("derived", dialect.derived, Event.DERIVED)
    marker.mark_ends("defines", dialect.defines, Event.DEFINITION)
    if settings.target == "xgrammar" and not settings.strict_names:
        marker.invite_hints([dialect.reference, dialect.owner])
    marker.keep_words_apart()
    return replace(grammar, rules=marker.rules)


def _hole(hole: Hole) -> Rule:
    is_word = hole is not Hole.QUOTED_TEXT
    token = Token(Text(hole.value), name=hole.name.lower())
    return replace(token, not_before=WORD_CHARS | HOLES) if is_word else token


def _after(last: Rule, event: Event) -> Rule:
    """The event takes over from the token before it, in keeping the next word away."""
    token = Token(Text(event.value), gaps=Gap.NONE, name=event.name.lower())
    is_bracket = isinstance(last, Token) and last.literal() == ")"
    return token if is_bracket else replace(token, not_before=WORD_CHARS | HOLES)


class _Marker:
    def __init__(self, grammar: SourceGrammar, profile: Profile) -> None:
        self.grammar, self.profile = grammar, profile
        self.rules = dict(grammar.rules)
        self.nullable = nullable_rules(grammar.rules)
        self.productive = productive_rules(grammar.rules)

    def refuse_restrictions(self, names: list[str]) -> None:
        """Holes take the place of these rules, which would silently undo a restriction."""
        profile = self.profile
        inside = reachable_rules(self.rules, names)
        found = [(name, profile.place(f"limit.{name}")) for name in inside if name in profile.limit]
        for layer in (layer for layer in profile.layers if not layer.is_bundled):
            found += [
                (name, layer.place("drop"))
                for name in inside
                if name in layer.drop and name not in names
            ]
            if profile.extends:
                found += [
                    (name, layer.place(f"rules.{name}")) for name in inside if name in layer.rules
                ]
        if found:
            raise ProfileError(
                f"--schema sets the names in `{found[0][0]}`, so this would not hold",
                place=found[0][1],
                remedy="leave it out, and give a schema that has only the names to allow",
            )

    def fill(self, key: str, name: str, hole: Hole, *, keep: bool = False) -> None:
        self._require(key, name)
        if name in self.productive:  # what a profile drops stays dropped
            self.rules[name] = choice(self.rules[name] if keep else NOTHING, _hole(hole))

    def mark_starts(self, key: str, targets: list[str], event: Event) -> None:
        for name in self._rules_among(key, targets, event):
            self.rules[name] = self._after_first(self.rules[name], event, key, (name,))

    def mark_ends(self, key: str, targets: list[str], event: Event) -> None:
        for name in self._rules_among(key, targets, event):
            self.rules[name] = seq(self.rules[name], _after(self._last(self.rules[name]), event))

    def invite_hints(self, names: list[str]) -> None:
        """Any word may start an alias here. The back end must see that, to tell XGrammar."""
        unfinished: Rule = Token(seq(self._word().body, Text(IN_WORD)), name="alias")
        for name in filter(self.productive.__contains__, names):
            self.rules[name] = choice(self.rules[name], unfinished)

    def _word(self) -> Token[Rule]:
        if not isinstance(word := self.rules.get(self.grammar.word or ""), Token):
            cause, remedy = "--schema needs a `word` that is one token", "name it with `word`"
            raise ProfileError(cause, place=self.profile.place("word"), remedy=remedy)
        return word

    def keep_words_apart(self) -> None:
        name, word = self.grammar.word or "", self._word()
        mark = choice(*(Text(hole.value) for hole in Hole))
        longer = seq(word.body, repeat(choice(mark, Text(IN_WORD))))
        self.rules[name] = replace(word, body=choice(longer, seq(mark, Text(IN_WORD))))

    def _rules_among(self, key: str, targets: list[str], event: Event) -> Iterator[str]:
        """The others are tokens, which are marked wherever they stand."""
        for text in targets:
            try:
                target = parse_notation(text, self.rules, None, {})
            except GrammarError as error:
                place = self.profile.place(f"schema.{key}")
                raise ProfileError(error.cause, place=place, remedy=error.remedy) from None
            if isinstance(target, Token):
                table = {target: seq(target, _after(target, event))}
                self.rules = {name: substitute(body, table) for name, body in self.rules.items()}
            else:
                self._require(key, text)
                yield text

    def _require(self, key: str, name: str) -> None:
        if name not in self.rules:
            raise ProfileError(
                f"the grammar has no rule `{name}`",
                place=self.profile.place(f"schema.{key}"),
                remedy=did_you_mean(name, self.rules, "name a rule of the profile"),
            )

    def _last(self, rule: Rule, inside: tuple[str, ...] = ()) -> Rule:
        """The token that it always ends with, if there is one."""
        match rule:
            case Seq((*_, last)):
                return self._last(last, inside)
            case Choice(items) if len(lasts := {self._last(item, inside) for item in items}) == 1:
                return lasts.pop()
            case Symbol(name) if name not in inside:
                return self._last(self.rules[name], (*inside, name))
        return rule

    def _after_first(self, rule: Rule, event: Event, key: str, inside: tuple[str, ...]) -> Rule:
        """The texts of a rule but the empty one, with the event after their first token."""

        def again(part: Rule) -> Rule:
            return self._after_first(part, event, key, inside)

        match rule:
            case Token():
                return seq(rule, _after(rule, event))
            case Choice(items):
                return choice(*map(again, items))
            case Seq(()):
                return NOTHING
            case Seq((first, *rest)):
                may_skip = derives(first, self.nullable, lambda leaf: False)
                return choice(seq(again(first), *rest), again(seq(*rest)) if may_skip else NOTHING)
            case Repeat(body, low, high):
                return seq(again(body), repeat(body, max(low - 1, 0), high and high - 1))
            case Symbol(name) if name not in inside:
                return self._after_first(self.rules[name], event, key, (*inside, name))
        raise ProfileError(
            f"`{inside[0]}` must start with a token",
            place=self.profile.place(f"schema.{key}"),
            remedy="name a rule that starts with a keyword",
        )
