"""The flags that choose a cluster and a team, shared by the job commands and `doctor`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

TARGET_FLAGS = {
    "stack": (["-s"], "Read the Profile from this Pulumi stack's outputs."),
    "profile": ([], "Read the Profile from this file."),
    "cluster": (["-c"], "The cluster's name. Its own copy of the Profile is read."),
    "location": (["-l"], "The cluster's region or zone."),
    "project": (["-p"], "The cluster's project."),
    "context": ([], "Reach the cluster through this kubeconfig context."),
    "team": ([], "The team to act for. By default, the one that you belong to."),
}


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes them on as `target`, with whatever was remembered filled in."""

    @wraps(command)
    def wrapper(**values: Any) -> None:
        from gkenap.cluster.session import Target, with_remembered

        given = Target(**{name: values.pop(name) for name in TARGET_FLAGS})
        command(target=with_remembered(given), **values)

    for name, (short, text) in reversed(TARGET_FLAGS.items()):
        wrapper = click.option(f"--{name}", *short, help=text)(wrapper)
    return wrapper


def with_job_name(command: Callable[..., None]) -> Callable[..., None]:
    """Takes the job as NAME or as --name, and passes it on as `name`, which may be None."""

    @click.argument("positional", metavar="[NAME]", required=False)
    @click.option("--name", "-n", help="The job, in place of NAME.")
    @wraps(command)
    def wrapper(positional: str | None, name: str | None, **values: Any) -> None:
        if positional and name and positional != name:
            raise click.UsageError(f"two jobs are named: {positional} and {name}")
        command(name=positional or name, **values)

    return wrapper


def required(name: str | None) -> str:
    if not name:
        raise click.UsageError("name the job")
    return name
