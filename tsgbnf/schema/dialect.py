"""What a profile says under [schema]: how names are spelt, and which rules hold them."""

from dataclasses import MISSING, dataclass, field, fields
from functools import cache

from tsgbnf.compiler.profiles.profile import Profile, bundled_profile
from tsgbnf.errors import ProfileError

ENGINES = ("sqlite", "postgres", "mysql")
_CASES = ("ignored", "lowered")


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """docs/schema.md explains each key. Lists of words are strings, with spaces between."""

    engine: str
    quotes: list[str]
    case: str
    exact_tables: bool = False
    keywords: str
    keywords_after_dot: bool = False
    digits_first: bool = False
    namespace: str = ""
    hidden_columns: str = ""
    values: str = ""
    bare_words: str = ""
    functions: str = ""
    table_functions: str = ""
    row_functions: str = ""

    # The names of rules.
    table: str
    column: str
    reference: str
    owner: str
    function: str = ""
    table_function: str = ""
    cores: list[str]
    sources: list[str]
    clauses: list[str]
    aliases: list[str]
    derived: list[str]
    defines: list[str]
    opens: list[str]
    quoted_texts: list[str] = field(default_factory=list)

    def fold(self, name: str, *, is_quoted: bool) -> str:
        """The form in which a query's name is compared with the schema's."""
        return name if is_quoted and self.case == "lowered" else ascii_lower(name)

    def key(self, name: str) -> str:
        """The same form of a name in the schema."""
        return self.fold(name, is_quoted=True)


def ascii_lower(text: str) -> str:
    """The databases fold no other letters."""
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")


@cache
def load_dialect(name: str) -> Dialect:
    """That of a bundled language."""
    return dialect_of(bundled_profile(name), name)


def dialect_of(profile: Profile | None, source: object) -> Dialect:
    if profile is None or not profile.schema:
        raise ProfileError(
            "--schema does not apply: this grammar's profile has no [schema]",
            place=str(source),
            remedy=f"give {', '.join(ENGINES)}, or a profile that `extends` one of them",
        )
    for key in fields(Dialect):
        if key.name not in profile.schema and key.default is key.default_factory is MISSING:
            remedy = "add it, or start from a bundled profile with `extends`"
            raise ProfileError("it is missing", place=_place(profile, key.name), remedy=remedy)
    dialect = Dialect(**profile.schema)
    for name, choices in (("engine", ENGINES), ("case", _CASES)):
        if (value := getattr(dialect, name)) not in choices:
            cause, remedy = f"`{value}` is not a choice", f"give one of {', '.join(choices)}"
            raise ProfileError(cause, place=_place(profile, name), remedy=remedy)
    if not dialect.quotes or any(len(pair) != 2 for pair in dialect.quotes):
        cause, remedy = "each must be an opener and a closer", 'write it as ["``", "[]"]'
        raise ProfileError(cause, place=_place(profile, "quotes"), remedy=remedy)
    return dialect


def _place(profile: Profile, key: str) -> str:
    return profile.place(f"schema.{key}")
