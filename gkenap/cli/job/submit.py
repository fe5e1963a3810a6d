"""`gkenap job submit`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gkenap.cli.job.wait import report_result
from gkenap.cli.options import Command, with_target, with_timeout
from gkenap.cli.terminal import err, out
from gkenap.cluster.target import Target
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.jobs.client import Jobs
from gkenap.jobs.commands import not_a_program
from gkenap.jobs.counterparts import counterpart
from gkenap.jobs.job_file import load_job, override
from gkenap.jobs.options import SWITCH, flag
from gkenap.jobs.preflight import Placement
from gkenap.jobs.spec import OPTIONS, Job
from gkenap.sources.output import is_sealed, sealed, write_output
from gkenap.sources.yaml_writer import write_yaml

if TYPE_CHECKING:
    from gkenap.jobs.handle import SubmittedJob


def with_job_flags(command: Command) -> Command:
    """Adds a flag for each option of a Job. None has a default here, so that a job file's value can show through."""
    for declared in reversed(fields(Job)):
        option, default = OPTIONS[declared.name], declared.default
        shown = f"  [default: {default}]" if type(default) in (str, int) and default != "" else ""
        if option.help:
            command = click.option(
                declared.name,
                *filter(None, [option.alias and flag(option.alias), flag(declared.name), option.short]),
                is_flag=option.type is SWITCH or None,
                default=None,
                multiple=option.type.repeats or declared.name == "command",
                metavar=option.metavar or option.type.metavar,
                help=option.help + shown,
            )(command)
    return command


class JobFlags(click.Command):
    """A command that answers another tool's flag with ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as unknown:
            if fix := counterpart(unknown.option_name):
                raise Refused(Problem(unknown.option_name, f"is not a flag of `job {self.name}`", fix)) from None
            raise


def with_waiting(command: Command) -> Command:
    """Adds --wait and --timeout."""
    text = "Wait for the job, and exit with its result."
    return click.option("--wait", "--await-job-completion", "wait", is_flag=True, help=text)(with_timeout(command))


# What follows the program's name is the program's, even if the `--` before it was forgotten.
@click.command("submit", cls=JobFlags, context_settings={"allow_interspersed_args": False})
@click.option(
    "--file", "-f", multiple=True, type=click.Path(path_type=Path), help="A YAML job file. Flags override it."
)
@with_job_flags
@click.option("--dry-run", is_flag=True, help="Check the job and print its JobSet; create nothing.")
@click.option("--dry-run-out", "-o", type=click.Path(path_type=Path), metavar="FILE", help="The same, into a file.")
# Cluster Toolkit starts two containers on TPU7x unless told not to. Here a Pod always has one.
@click.option("--gke-disable-parallel-containers", is_flag=True, hidden=True, expose_value=False)
@with_waiting
@with_target
@click.argument("argv", nargs=-1, metavar="[-- PROGRAM [ARGUMENT]...]")
def command(
    target: Target,
    file: Sequence[Path],
    dry_run: bool,
    dry_run_out: Path | None,
    wait: bool,
    timeout: int | None,
    argv: Sequence[str],
    **flags: Any,
) -> None:
    """Check a job against the cluster's limits and your team's quota, and queue it."""
    if len(file) > 1:
        raise Refused(Problem("--file", f"is given {len(file)} times", "give one, and flags for what differs"))
    if file and file[0].parent.name == "linux" and not file[0].exists():
        raise Refused(
            Problem("-f", f"is short for --file, and there is no file {file[0]}", f"use --platform {file[0]}")
        )
    from_file = load_job(file[0]) if file else Job()
    typed = typed_command(flags["command"], argv, from_file)
    job, jobs = override(from_file, flags | {"command": typed, "team": target.team}), Jobs(target)
    notes = []
    if from_file.command and job.argv != from_file.argv:
        notes.append(f"It runs the command that you typed, in place of the whole command in {file[0]}.")
    if dry_run or dry_run_out:
        checked = jobs.check(job)
        notes += _sweep_notes(job, len(checked.further_points) + 1) if job.sweep else []
        notes += ["A dry run does not look up the jobs in --after, so its JobSet would never start."] * bool(job.after)
        _print_placement(checked.placement, [*notes, *_context_notes(job)])
        _write(write_yaml(checked.manifests), dry_run_out)
        return
    report_submission(jobs.submit(job, lambda text: err(text, wrap=True)), notes, wait=wait, timeout=timeout)


def report_submission(submitted: "SubmittedJob", notes: Sequence[str], *, wait: bool, timeout: int | None) -> None:
    """Says what was submitted, and waits for its result if that is asked for."""
    from gkenap.jobs.sweep import SubmittedSweep

    name, job = submitted.name, submitted.placement.job
    after = f", to run after {', '.join(job.after)}" if job.after else ""
    said = f"Submitted {name}{after}. Follow it with `gkenap job logs -f {name}`."
    if isinstance(submitted, SubmittedSweep):
        count = len(submitted.added)
        cap = f", {job.max_parallel} at a time" if job.max_parallel and count > 1 else ""
        notes = [*notes, *_sweep_notes(job)]
        said = f"Submitted {count} point{'s' * (count != 1)} of {name}{cap}{after}."
        said = said if count else f"Nothing to add: no point of {name} is missing or has failed."
        said += f" See them with `gkenap job list --sweep {name}`."
    _print_placement(submitted.placement, notes)
    out(said, wrap=True)
    if wait or timeout:
        report_result(submitted, name, timeout)


def _sweep_notes(job: Job, count: int = 0) -> Iterator[str]:
    points = f"each of its {count} points" if count > 1 else "each point"
    yield f"The hardware and the price are those of {points}."
    for name, values in job.sweep.items():
        if len(values) == 1 and re.fullmatch(r"\d+(-|\.\.|:)\d+", str(values[0])):
            yield f"{name}={values[0]} is one value, not a range. For several, write {name}=0,1,2."


def typed_command(texts: Sequence[str], argv: Sequence[str], from_file: Job) -> str | Sequence[str] | None:
    """The one command that the flags give, if any. click alone would drop all but the last -e without a word."""
    given: list[str | Sequence[str]] = [*texts, argv] if argv else [*texts]
    replaced = from_file.command if isinstance(from_file.command, str) else from_file.argv
    if replaced or len(given) > 1:  # Otherwise the check says the same, along with the job's other problems.
        refuse_if(problem for each in given if (problem := not_a_program(each, replaced)))
    if len(texts) > 1:
        raise Refused(Problem("--command", f"is given {len(texts)} times", "give one, with && between its steps"))
    if texts and argv:
        rule = f"is given, and so is the separate argument {argv[0]!r}"
        raise Refused(Problem("--command", rule, "put the whole command in quotes, or all of it after --"))
    return given[0] if given else None


def _write(manifests: str, file: Path | None) -> None:
    if not file:
        click.echo(manifests, nl=False)
        return
    write_output(file, sealed(manifests), "--dry-run-out", is_sealed)
    err(f"Wrote the JobSet to {file}. Nothing was submitted.", wrap=True)


def _context_notes(job: Job) -> list[str]:
    if not job.build_context:
        return []
    from gkenap.jobs.context import select  # Few jobs need it, or the library that it loads.

    contents = select(Path(job.build_context))
    return [f"It would push {contents.describe()} from {job.build_context}.", *contents.omissions()]


def _print_placement(placement: Placement, more: Sequence[str]) -> None:
    err("\n".join([f"{placement.job.name}: {placement}", *placement.notes, *more]), wrap=True)
