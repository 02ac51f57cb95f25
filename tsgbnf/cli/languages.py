"""tsgbnf languages"""

import textwrap
from collections.abc import Iterator

import click

from tsgbnf.compiler.profiles.profile import (
    KINDS,
    Profile,
    bundled_profile,
    bundled_profiles,
    known_names,
)
from tsgbnf.errors import TsgbnfError, did_you_mean

_MEANINGS = {
    "tuned": "it follows the language's own parser",
    "catalogue": "it follows the tree-sitter grammar, which is looser than the language",
}


@click.command()
@click.argument("name", required=False)
@click.option("--kind", type=click.Choice(KINDS), help="List only the languages of this kind.")
def command(name: str | None, kind: str | None) -> None:
    """List the languages that convert knows by name, with their entry points for --start.

    With NAME, show that language's names, source, entry points and known limits.
    """
    if name is not None and kind:
        raise click.UsageError("give NAME or --kind, not both")
    for line in _listing(kind) if name is None else _description(_find(name)):
        click.echo(line)


def _find(name: str) -> Profile:
    profile = bundled_profile(name)
    if profile and profile.unsupported:
        cause, _, remedy = profile.unsupported.partition("\n")
        raise TsgbnfError(cause, place=name, remedy=remedy.strip())
    if not (profile and profile.source):
        remedy = did_you_mean(name, known_names().keys() - {name}, "see `tsgbnf languages`")
        raise TsgbnfError("there is no such language", place=name, remedy=remedy)
    return profile


def _listing(kind: str | None) -> Iterator[str]:
    for profile in bundled_profiles():
        if profile.source and not profile.unsupported and kind in (None, profile.kind):
            remarks = ["experimental"] if profile.experimental else []
            remarks += [f"also {', '.join(profile.aliases)}"] if profile.aliases else []
            remarks += [f"--start {'|'.join(profile.entry)}"] if profile.entry else []
            yield f"{profile.name:<12} {profile.kind:<10} {'  '.join(remarks)}".rstrip()


def _description(profile: Profile) -> Iterator[str]:
    kinds = [f"{profile.kind}: {_MEANINGS[profile.kind]}"]
    kinds += ["experimental: it misses a target for accuracy or speed"] * profile.experimental
    sections = {
        "Names": [", ".join(profile.names)],
        "Kind": kinds,
        "Source": (profile.source and profile.source.sources()) or ["built in"],
        "Parser": [profile.parser.wheel] if profile.parser and profile.parser.wheel else [],
        "Entries": [f"--start {'|'.join(profile.entry)}"] if profile.entry else [],
        "Limits": [f"- {note}" for note in profile.notes],
        "Profile": [str(profile.path)],
    }
    for title, items in sections.items():
        for number, item in enumerate(items):
            yield from textwrap.wrap(
                item,
                100,
                initial_indent=f"{'' if number else title:<9}",
                subsequent_indent=" " * 11,
                break_long_words=False,
                break_on_hyphens=False,
            )
