"""`gkenap job list`."""

import json
from datetime import UTC, datetime
from typing import get_args

import click

from gkenap.cli.options import with_target
from gkenap.cli.terminal import err, table
from gkenap.cluster.target import Target
from gkenap.jobs.client import Jobs
from gkenap.jobs.status import JobStatus
from gkenap.kube.durations import describe_duration
from gkenap.kube.jobsets import State

_STATES = click.Choice([state.lower() for state in get_args(State)], case_sensitive=False)


@click.command("list")
@click.option("--status", "states", multiple=True, type=_STATES, help="Only jobs in this state. Repeatable.")
@click.option("--name-contains", default="", help="Only jobs with this in their name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_target
def command(target: Target, states: tuple[str, ...], name_contains: str, as_json: bool) -> None:
    """List your team's jobs, and why any of them waits."""
    found = [
        job
        for job in Jobs(target).list()
        if name_contains.lower() in job.name and (not states or job.state.lower() in states)
    ]
    if as_json:
        click.echo(json.dumps([vars(job) for job in found], indent=2))
    elif found:
        table(["NAME", "TEAM", "STATE", "HARDWARE", "AGE", "RESTARTS", "REASON"], map(_row, found))
    else:
        err("No jobs.")


def _row(job: JobStatus) -> list[str]:
    age = describe_duration((datetime.now(UTC) - datetime.fromisoformat(job.created)).total_seconds())
    restarts = f"{job.restarts} (+{job.preemptions} preempted)" if job.preemptions else str(job.restarts)
    return [job.name, job.team, job.state, job.hardware, age, restarts, job.reason]
