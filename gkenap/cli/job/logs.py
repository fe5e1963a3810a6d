"""`gkenap job logs`."""

import click

from gkenap.cli.options import required, with_job_name, with_target
from gkenap.cli.terminal import err
from gkenap.cluster.target import Target
from gkenap.jobs.client import Jobs


@click.command("logs")
@with_job_name
@click.option("--follow", "-f", is_flag=True, help="Go on until the job ends, across restarts.")
@click.option("--rank", help="Only this rank's lines, without the label.")
@with_target
def command(target: Target, name: str | None, follow: bool, rank: str | None) -> None:
    """Print all of a job's output, waiting for it to start."""
    for line in Jobs(target).logs(required(name), follow=follow, tell=err):
        # The job's own colours and progress bars pass, as with `kubectl logs`.
        if rank in (None, line.rank):
            click.echo(line.text if rank else f"[{line.rank}] {line.text}", color=True)
