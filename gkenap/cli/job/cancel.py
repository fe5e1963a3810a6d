"""`gkenap job cancel`."""

import click

from gkenap.cli.options import with_target
from gkenap.cli.terminal import err, out
from gkenap.cluster.target import Target
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.jobs.client import Jobs
from gkenap.jobs.control import require_own
from gkenap.jobs.handle import JobHandle
from gkenap.jobs.status import JobStatus


@click.command("cancel")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--name", "-n", "flagged", multiple=True, help="A job, in place of NAME.")
@click.option("--mine", "--me", "mine", is_flag=True, help="All your own jobs that have not ended.")
@click.option("--force", is_flag=True, help="Cancel the named jobs even if they are a teammate's.")
@with_target
def command(target: Target, names: tuple[str, ...], flagged: tuple[str, ...], mine: bool, force: bool) -> None:
    """Stop jobs or sweeps, and delete their JobSets. Their records and their output stay."""
    if bool(names := names + flagged) == mine:
        raise click.UsageError("name the jobs or give --mine, not both" if mine else "name the job, or give --mine")
    jobs = Jobs(target)
    chosen = _own(jobs) if mine else _named(jobs, names, force=force)
    # The latest first, so that the later stages of a chain are cancelled, and do not fail for want of an earlier one.
    for job, before in sorted(chosen, key=lambda each: (each[1].created, each[1].state == "Queued"), reverse=True):
        job.cancel(force=force)
        gone = "" if before.counts else " Its JobSet is now deleted, and its record stays."
        out(f"{job.name} had ended already: {before.state}.{gone}" if before.finished else f"Cancelled {job.name}.")
    if not chosen:
        err("You have no job that has not ended.")


def _own(jobs: Jobs) -> list[tuple[JobHandle, JobStatus]]:
    return [(jobs.get(status), status) for status in jobs.list(mine=True) if not status.finished]


def _named(jobs: Jobs, names: tuple[str, ...], *, force: bool) -> list[tuple[JobHandle, JobStatus]]:
    """The jobs of these names. Refuses all if one is missing, or is not the user's to cancel."""
    found, problems = [], list[Problem]()
    for name in dict.fromkeys(names):
        try:
            job = jobs.get(name, own_team_only=True)
            found.append((job, status := job.status()))
            require_own(jobs.session, name, status.user, force=force)
        except Refused as refused:
            problems += refused.problems
    refuse_if(dict.fromkeys(problems))
    return found
