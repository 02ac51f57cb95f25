import click

from tsgbnf.compiler.profiles.profile import BUNDLED, bundled_names, read_profile


@click.command()
def command() -> None:
    """List the languages that convert knows by name, with their entry points for --start."""
    for name in bundled_names():
        profile = read_profile(BUNDLED / f"{name}.toml")
        if profile.source and not profile.unsupported:
            remarks = ["experimental"] if profile.experimental else []
            remarks += [f"--start {'|'.join(profile.entry)}"] if profile.entry else []
            source = profile.source.npm or "built in"
            click.echo(f"{name:<11} {source:<45} {'  '.join(remarks)}".rstrip())
