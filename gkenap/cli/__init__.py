"""The `gkenap` command. Each command is a module, which is imported only when the command is used."""

from typing import Any

import click

from gkenap.cli.job import command as job_group
from gkenap.cli.lazy_group import LazyGroup
from gkenap.cli.terminal import err
from gkenap.garbage import collect_seldom


class _Root(LazyGroup):
    """The one place where errors become messages and exit statuses."""

    def __call__(self, *args: Any, **settings: Any) -> Any:
        """Runs as the process's program. It may follow a job for days, so it looks for garbage sooner than Pulumi's."""
        collect_seldom(100_000)
        return super().__call__(*args, **settings)

    def invoke(self, ctx: click.Context) -> Any:
        from gkenap.errors import GkenapError, Refused, TimedOut

        try:
            return super().invoke(ctx)
        except Refused as refused:
            for problem in refused.problems:
                err(f"refused: {problem}", wrap=True)
            ctx.exit(2)
        except GkenapError as error:
            err(f"error: {error}")
            ctx.exit(124 if isinstance(error, TimedOut) else 1)
        except click.NoSuchOption as unknown:
            alike = _alike(unknown.option_name, unknown.possibilities or [])
            raise click.NoSuchOption(unknown.option_name, possibilities=alike, ctx=unknown.ctx) from None
        except KeyboardInterrupt:
            err("Interrupted. Any job that was submitted is left running.")
            ctx.exit(130)


def _alike(typed: str, flags: list[str]) -> list[str]:
    """The flags that are spelled like the one typed. To click, the dashes alone make `--spot` much like `--stack`."""
    from difflib import get_close_matches

    name = typed.lstrip("-")
    return [flag for flag in flags if name in flag or get_close_matches(name, [flag.lstrip("-")], cutoff=0.7)]


@click.group(
    cls=_Root,
    package=__name__,
    summaries={
        "capacity": "Show the hardware that your team can use, what is free, and its price.",
        "doctor": "Check your login and the cluster's health.",
        "init": "Write a Pulumi project.",
        "job": "Submit, watch and explain jobs.",
        "lock": "Record the checksums of what a stack downloads.",
        "plan": "Show a stack's limits, quotas, install stages and worst-case cost.",
        "schema": "Print the JSON Schema of a stack file.",
        "usage": "Sum up accelerator-hours, cost and waits by team, user or hardware.",
    },
    instead={name: f"job {name}" for name in job_group.commands},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="gkenap")
def main() -> None:
    """Plan a GKE cluster with node auto-provisioning, and run jobs on it.

    Exit status: 0 done, 1 the job or the operation failed, 2 the input was refused, 124 --timeout passed.
    """
