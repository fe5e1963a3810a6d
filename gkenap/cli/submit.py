"""`gkenap job submit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gkenap.cli.job import report_result, seconds
from gkenap.cli.options import with_target
from gkenap.cli.terminal import say, tell

if TYPE_CHECKING:
    from gkenap.cluster.session import Target


# What follows the program's name is the program's, even if the `--` before it was forgotten.
@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--file", "-f", type=click.Path(path_type=Path), help="A YAML job file. Flags override it.")
@click.option("--name", "-n", help="The job's name, unique in the team.")
@click.option("--compute-type", help="A machine type, or a shorthand such as h100-8, l4-1 or v6e-16.")
@click.option("--compute-class", help="One of the stack's compute classes.")
@click.option("--node-pool", help="One of the stack's static pools.")
@click.option("--image", "-i", help="The container image.")
@click.option("--base-image", "-B", help="Add --build-context to this image, and push it to $GCLUSTER_IMAGE_REPO.")
@click.option("--build-context", "-b", help="The folder with your code. It becomes /workspace.")
@click.option("--command", "-e", help="Run by /bin/sh -c. Or give the program and its arguments after --.")
@click.option("--num-nodes", type=int, help="Machines, with one Pod each.  [default: 1]")
@click.option("--num-slices", type=int, help="TPU slices.  [default: 1]")
@click.option("--topology", help="A TPU slice's shape, such as 4x4.")
@click.option("--gke-nap-provisioning", metavar="TYPE", help="on-demand, spot, reservation or flex-start.")
@click.option("--gke-nap-reservation", help="A reservation's name or path, with its block if wanted.")
@click.option("--placement-policy", help="An existing resource policy's name.")
@click.option("--cpu", help="CPUs for each Pod, if less than the machine.")
@click.option("--memory", help="Memory for each Pod, such as 8Gi, if less than the machine.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="An environment variable. Repeatable.")
@click.option("--secret", multiple=True, metavar="NAME=SECRET/KEY", help="A variable from a Secret. Repeatable.")
@click.option("--mount", multiple=True, metavar="SOURCE:/PATH[:rw]", help="gs://BUCKET, secret://NAME or a claim.")
@click.option("--image-pull-secret", multiple=True, help="A Secret with registry credentials. Repeatable.")
@click.option("--service-account", help="A Kubernetes service account, in place of the team's.")
@click.option("--queue", "-q", help="The LocalQueue, where the cluster has its own.")
@click.option("--priority", help="low, normal or high, unless the stack names others.")
@click.option("--restarts", type=int, help="Restarts after a crash. Preemption is free.  [default: 0]")
@click.option("--time-limit", help="Fail an attempt that lasts longer, such as 12h, or none. Flex-start jobs get one.")
@click.option("--expire-after", help="Delete the job this long after it ends.  [default: 7d]")
@click.option("--grace-period", help="Time between SIGTERM and SIGKILL.  [default: 30s]")
@click.option("--dry-run", is_flag=True, help="Check the job and print its JobSet; create nothing.")
@click.option("--wait", is_flag=True, help="Wait for the job, and exit with its result.")
@click.option("--timeout", help="Wait this long at most, such as 2h. The job is left running.")
@with_target
@click.argument("argv", nargs=-1, metavar="[-- PROGRAM [ARGUMENT]...]")
def submit(
    target: "Target",
    file: Path | None,
    dry_run: bool,
    wait: bool,
    timeout: str | None,
    argv: Sequence[str],
    **flags: Any,
) -> None:
    """Check a job against the cluster's limits and your team's quota, and queue it."""
    from dataclasses import replace

    from gkenap.errors import Problem, Refused
    from gkenap.jobs.client import Jobs
    from gkenap.jobs.preflight import describe
    from gkenap.jobs.spec import Job, load_job, override

    if argv and flags["command"] is not None:
        rule = f"is given, and so is the separate argument {argv[0]!r}"
        raise Refused(Problem("--command", rule, "put the whole command in quotes, or all of it after --"))
    patience = seconds("--timeout", timeout)
    flags |= {name: _pairs(name, flags[name]) for name in ("env", "secret")}
    flags |= {"command": list(argv) or flags["command"], "team": click.get_current_context().params["team"]}
    job = override(load_job(file) if file else Job(), flags)

    jobs = Jobs(target)
    submission = jobs.check(job) if dry_run else jobs.submit(job, tell)
    tell("\n".join([f"{job.name}: {describe(submission.placement)}", *submission.placement.notes]))
    if dry_run:
        from gkenap.sources.kube_yaml import dump_manifests

        click.echo(dump_manifests([submission.manifest]), nl=False)
        return
    say(f"Submitted {job.name}. Follow it with `gkenap job logs -f {job.name}`.")
    if wait or timeout:
        jobs.session.target = replace(target, team=submission.placement.team.name)
        report_result(jobs, job.name, patience)


def _pairs(option: str, texts: Sequence[str]) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise click.BadParameter("write it as NAME=VALUE", param_hint=f"--{option}")
    return {name: value for name, _, value in (text.partition("=") for text in texts)}
