import click

from tsgbnf.lint.codes import CODES, matching, reference_page


@click.command("rule")
@click.argument("code", required=False)
@click.option("--all", "everything", is_flag=True, help="Explain every code, as a Markdown page.")
def command(code: str | None, everything: bool) -> None:
    """Explain a lint code, given its id, its name or the start of an id. With none, list them."""
    if everything and code is not None:
        raise click.UsageError("give a CODE or --all, not both")
    if everything:
        click.echo(reference_page(), nl=False)
    elif code is not None:
        click.echo("\n".join(each.explain() for each in matching(code)), nl=False)
    else:
        for each in CODES.values():
            click.echo(f"{each.id}  {each.name:<23} {each.severity:<8} {each.summary}")
