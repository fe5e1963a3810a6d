"""`gkenap init` and `gkenap schema`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gkenap.cli.terminal import say

if TYPE_CHECKING:
    from gkenap.project.carried import Carried


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--stack", default="dev", show_default=True, help="The first stack's name.")
@click.option("--project", help="The Google Cloud project.")
@click.option("--cluster", help="The cluster's name.")
@click.option("--location", help="The cluster's region or zone.")
@click.option("--blueprint", type=click.Path(path_type=Path), help="A Cluster Toolkit blueprint to carry over.")
@click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="A blueprint variable. Repeatable.")
def init(
    folder: Path,
    stack: str,
    project: str | None,
    cluster: str | None,
    location: str | None,
    blueprint: Path | None,
    variables: tuple[str, ...],
) -> None:
    """Write a Pulumi project in DIR. No file is ever overwritten."""
    import shlex

    from gkenap.project.blueprint import parse_variable
    from gkenap.project.scaffold import stack_file
    from gkenap.project.start import start_project

    started = start_project(
        folder,
        stack,
        project=project,
        cluster=cluster,
        location=location,
        blueprint=blueprint,
        variables=dict(map(parse_variable, variables)),
    )
    _paragraph(f"Wrote in {folder}:", started.files)
    _print_account(started.carried)
    file = folder / stack_file(stack)
    _paragraph(f"Replace the placeholders in {file}:", [f"{key}: {text}" for key, text in started.placeholders.items()])
    _paragraph(f"The plan refuses {file} as it stands. Fix this first:", started.refusals)
    say("Next:")
    for step in (f"cd {shlex.quote(str(folder))}", f"gkenap plan {stack}", "pulumi install"):
        say(f"  {step}")
    say(f"  pulumi stack init {stack}\n  pulumi up")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a stack file, for editors."""
    from gkenap.config.schema import schema_text

    click.echo(schema_text(), nl=False)


def _print_account(carried: "Carried") -> None:
    _paragraph("Left behind:", [f"{where}: {reason}" for where, reason in carried.left.items()])
    _paragraph("Different from the blueprint:", carried.notes)


def _paragraph(title: str, lines: list[str]) -> None:
    if lines:
        say("\n".join([title, *lines]).replace("\n", "\n  ") + "\n")
