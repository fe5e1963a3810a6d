"""`gkenap job list`, `logs`, `wait`, `cancel` and `config`."""

from typing import TYPE_CHECKING

import click

from gkenap.cli.options import TARGET_FLAGS, required, with_job_name, with_target
from gkenap.cli.terminal import say, table, tell

if TYPE_CHECKING:
    from gkenap.cluster.session import Target
    from gkenap.jobs.client import Jobs
    from gkenap.jobs.status import JobStatus

_STATES = click.Choice(["queued", "pending", "running", "succeeded", "failed"], case_sensitive=False)


@click.group()
def job() -> None:
    """Submit, watch and explain jobs."""


def _jobs(target: "Target") -> "Jobs":
    from gkenap.jobs.client import Jobs

    return Jobs(target)


@job.command("list")
@click.option("--status", "states", multiple=True, type=_STATES, help="Only jobs in this state. Repeatable.")
@click.option("--name-contains", default="", help="Only jobs with this in their name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@with_target
def list_jobs(target: "Target", states: tuple[str, ...], name_contains: str, as_json: bool) -> None:
    """List your team's jobs, and why any of them waits."""
    import json
    from datetime import UTC, datetime

    from gkenap.quantities import describe_duration

    found = [
        each
        for each in _jobs(target).list()
        if name_contains.lower() in each.name and (not states or each.state.lower() in states)
    ]
    if as_json:
        click.echo(json.dumps([vars(each) for each in found], indent=2))
        return
    if not found:
        tell("No jobs.")
        return

    def row(each: "JobStatus") -> list[str]:
        age = describe_duration((datetime.now(UTC) - datetime.fromisoformat(each.created)).total_seconds())
        restarts = f"{each.restarts} (+{each.preemptions} preempted)" if each.preemptions else str(each.restarts)
        return [each.name, each.team, each.state, each.hardware, age, restarts, each.reason]

    table(["NAME", "TEAM", "STATE", "HARDWARE", "AGE", "RESTARTS", "REASON"], map(row, found))


@job.command()
@with_job_name
@click.option("--follow", "-f", is_flag=True, help="Go on until the job ends, across restarts.")
@click.option("--rank", help="Only this rank's lines, without the label.")
@with_target
def logs(target: "Target", name: str | None, follow: bool, rank: str | None) -> None:
    """Print all of a job's output, waiting for it to start."""
    for line in _jobs(target).logs(required(name), follow=follow, tell=tell):
        # The job's own colours and progress bars pass, as with `kubectl logs`.
        if rank in (None, line.rank):
            click.echo(line.text if rank else f"[{line.rank}] {line.text}", color=True)


@job.command()
@with_job_name
@click.option("--timeout", help="Wait this long at most, such as 2h. The job is left running.")
@with_target
def wait(target: "Target", name: str | None, timeout: str | None) -> None:
    """Wait for a job to end, and exit with its result."""
    report_result(_jobs(target), required(name), seconds("--timeout", timeout))


@job.command()
@with_job_name
@with_target
def cancel(target: "Target", name: str | None) -> None:
    """Stop and delete one of your team's jobs."""
    _jobs(target).cancel(required(name))
    say(f"Cancelled {name}.")


def seconds(option: str, duration: str | None) -> int | None:
    from gkenap.quantities import parse_duration

    try:
        return None if duration is None else parse_duration(duration)
    except ValueError as error:
        raise click.BadParameter(f"{duration!r} {error}", param_hint=option) from None


def report_result(jobs: "Jobs", name: str, timeout: int | None) -> None:
    from gkenap.errors import Failed

    def show(status: "JobStatus") -> None:
        tell(f"{name}: {status.state}" + (f", {status.reason}" if status.reason else ""))

    if jobs.wait(name, timeout, show).state == "Failed":
        raise Failed(f"{name} failed: see `gkenap job inspect {name}` and `gkenap job logs {name}`")


@job.group()
def config() -> None:
    """Remember the cluster and team, so that later commands need no flags."""


@config.command("set")
@click.argument("key", type=click.Choice(list(TARGET_FLAGS), case_sensitive=False))
@click.argument("value")
def remember(key: str, value: str) -> None:
    """Remember one flag's value."""
    import json
    from pathlib import Path

    from gkenap.cluster.session import SOURCES, remembered, remembered_file

    kept = {name: old for name, old in remembered().items() if not (key in SOURCES and name in SOURCES)}
    file = remembered_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        json.dumps({**kept, key: str(Path(value).resolve()) if key == "profile" else value}), encoding="utf-8"
    )


@config.command("list")
def show_remembered() -> None:
    """Show what is remembered."""
    from gkenap.cluster.session import remembered

    for key, value in remembered().items():
        say(f"{key}: {value}")


@config.command()
def clear() -> None:
    """Forget it all."""
    from gkenap.cluster.session import remembered_file

    remembered_file().unlink(missing_ok=True)
