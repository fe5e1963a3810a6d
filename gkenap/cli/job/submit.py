"""`gkenap job submit`."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from gkenap.cli.job.wait import report_result
from gkenap.cli.options import Command, with_target, with_timeout
from gkenap.cli.terminal import err, out
from gkenap.cluster.target import Target
from gkenap.errors import Problem, Refused
from gkenap.jobs.client import Jobs
from gkenap.jobs.job_file import load_job, override
from gkenap.jobs.options import flag
from gkenap.jobs.preflight import Placement
from gkenap.jobs.spec import OPTIONS, Job
from gkenap.sources.kube_yaml import dump_manifests


def _with_job_flags(command: Command) -> Command:
    """Adds a flag for each option of a Job. None has a default here, so that a job file's value can show through."""
    for declared in reversed(fields(Job)):
        option, default = OPTIONS[declared.name], declared.default
        shown = f"  [default: {default}]" if isinstance(default, str | int) and default != "" else ""
        if option.help:
            command = click.option(
                *filter(None, [flag(declared.name), option.short]),
                multiple=option.type.repeats,
                metavar=option.metavar or option.type.metavar,
                help=option.help + shown,
            )(command)
    return command


# What follows the program's name is the program's, even if the `--` before it was forgotten.
@click.command("submit", context_settings={"allow_interspersed_args": False})
@click.option("--file", "-f", type=click.Path(path_type=Path), help="A YAML job file. Flags override it.")
@_with_job_flags
@click.option("--dry-run", is_flag=True, help="Check the job and print its JobSet; create nothing.")
@click.option("--wait", is_flag=True, help="Wait for the job, and exit with its result.")
@with_timeout
@with_target
@click.argument("argv", nargs=-1, metavar="[-- PROGRAM [ARGUMENT]...]")
def command(
    target: Target, file: Path | None, dry_run: bool, wait: bool, timeout: int | None, argv: Sequence[str], **flags: Any
) -> None:
    """Check a job against the cluster's limits and your team's quota, and queue it."""
    if argv and flags["command"] is not None:
        rule = f"is given, and so is the separate argument {argv[0]!r}"
        raise Refused(Problem("--command", rule, "put the whole command in quotes, or all of it after --"))
    flags |= {"command": argv or flags["command"], "team": target.team}
    job, jobs = override(load_job(file) if file else Job(), flags), Jobs(target)
    if dry_run:
        checked = jobs.check(job)
        _print_placement(checked.placement)
        click.echo(dump_manifests([checked.manifest]), nl=False)
        return
    submitted = jobs.submit(job, err)
    _print_placement(submitted.placement)
    out(f"Submitted {job.name}. Follow it with `gkenap job logs -f {job.name}`.")
    if wait or timeout:
        report_result(submitted, timeout)


def _print_placement(placement: Placement) -> None:
    err("\n".join([f"{placement.job.name}: {placement}", *placement.notes]))
