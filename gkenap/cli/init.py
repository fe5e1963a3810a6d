"""`gkenap init`."""

import shlex
from pathlib import Path

import click

from gkenap.cli.terminal import err, out
from gkenap.project.blueprint import parse_variable
from gkenap.project.scaffold import stack_file
from gkenap.project.start import start_project


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--stack", default="dev", show_default=True, help="The first stack's name.")
@click.option("--project", help="The Google Cloud project.")
@click.option("--cluster", help="The cluster's name.")
@click.option("--location", help="The cluster's region or zone.")
@click.option("--blueprint", type=click.Path(path_type=Path), help="A Cluster Toolkit blueprint to carry over.")
@click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="A blueprint variable. Repeatable.")
def command(
    folder: Path,
    stack: str,
    project: str | None,
    cluster: str | None,
    location: str | None,
    blueprint: Path | None,
    variables: tuple[str, ...],
) -> None:
    """Write a Pulumi project in DIR. No file is ever overwritten."""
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
    if "file://" in started.requirement:
        err("requirements.txt installs gkenap from a path on this machine. Put a git URL there before you share it.\n")
    _paragraph("Left behind:", [f"{where}: {reason}" for where, reason in started.carried.left.items()])
    _paragraph("Different from the blueprint:", started.carried.notes)
    file = folder / stack_file(stack)
    _paragraph(f"Replace the placeholders in {file}:", [f"{key}: {text}" for key, text in started.placeholders.items()])
    _paragraph(f"The plan refuses {file} as it stands. Fix this first:", started.refusals)
    out("Next:")
    for step in (f"cd {shlex.quote(str(folder))}", f"gkenap plan {stack}", "pulumi install"):
        out(f"  {step}")
    out(f"  pulumi stack init {stack}\n  pulumi up")


def _paragraph(title: str, lines: list[str]) -> None:
    if lines:
        out("\n".join([title, *lines]).replace("\n", "\n  ") + "\n")
