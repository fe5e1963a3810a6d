"""`gkenap job cancel`."""

import click

from gkenap.cli.options import required, with_job_name, with_target
from gkenap.cli.terminal import out
from gkenap.cluster.target import Target
from gkenap.jobs.client import Jobs


@click.command("cancel")
@with_job_name
@with_target
def command(target: Target, name: str | None) -> None:
    """Stop and delete one of your team's jobs."""
    Jobs(target).cancel(required(name))
    out(f"Cancelled {name}.")
