"""The flags and arguments that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from gkenap.cluster.target import Target
from gkenap.kube.durations import parse_duration

Command = Callable[..., None]


def with_target(command: Command) -> Command:
    """Adds a flag for each field of a Target, and passes them on as `target`."""

    @wraps(command)
    def wrapper(**values: Any) -> None:
        command(target=Target(**{each.name: values.pop(each.name) for each in fields(Target)}), **values)

    for each in reversed(fields(Target)):
        names = filter(None, [f"--{each.name}", each.metadata["short"]])
        wrapper = click.option(*names, help=each.metadata["help"])(wrapper)
    return wrapper


def with_job_name(command: Command) -> Command:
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
    """The job's name, for a command that cannot do without one."""
    if not name:
        raise click.UsageError("name the job")
    return name


def with_timeout(command: Command) -> Command:
    """Adds --timeout, and passes it on in seconds."""

    def seconds(_context: click.Context, _option: click.Parameter, duration: str | None) -> int | None:
        try:
            return None if duration is None else parse_duration(duration)
        except ValueError as error:
            raise click.BadParameter(f"{duration!r} {error}") from None

    text = "Wait this long at most, such as 2h. The job is left running."
    return click.option("--timeout", callback=seconds, help=text)(command)
