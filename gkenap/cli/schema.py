"""`gkenap schema`."""

import click

from gkenap.config.schema import schema_text


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a stack file, for editors."""
    click.echo(schema_text(), nl=False)
