"""The `gkenap` command. Commands import what they need as they run, so that `--help` and dry runs stay quick."""

from typing import Any

import click

from gkenap.cli import explain, job, project, stack, submit
from gkenap.cli.terminal import tell


class _Root(click.Group):
    """The one place where errors become messages and exit statuses."""

    def invoke(self, ctx: click.Context) -> Any:
        from gkenap.errors import GkenapError, Refused

        try:
            return super().invoke(ctx)
        except Refused as refused:
            for problem in refused.problems:
                tell(f"refused: {problem}")
            ctx.exit(2)
        except GkenapError as error:
            tell(f"error: {error}")
            ctx.exit(1)
        except KeyboardInterrupt:
            tell("Interrupted. Any job that was submitted is left running.")
            ctx.exit(130)


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gkenap")
def main() -> None:
    """Plan a GKE cluster with node auto-provisioning, and run jobs on it.

    Exit status: 0 done, 1 the job or the operation failed, 2 the input was refused.
    """


job.job.add_command(submit.submit)
job.job.add_command(explain.inspect)
for command in (job.job, explain.doctor, stack.plan, stack.lock, project.init, project.schema):
    main.add_command(command)
