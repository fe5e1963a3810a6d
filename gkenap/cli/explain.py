"""`gkenap job inspect` and `gkenap doctor`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from gkenap.cli.options import required, with_job_name, with_target
from gkenap.cli.terminal import say, table, tell

if TYPE_CHECKING:
    from gkenap.cluster.session import Target
    from gkenap.diagnosis.cause import Finding
    from gkenap.diagnosis.evidence import Evidence
    from gkenap.diagnosis.history import Capacity
    from gkenap.diagnosis.judge import Diagnosis


def _with_evidence(command: Callable[..., None]) -> Callable[..., None]:
    saved = "Judge saved evidence, with no cluster: the output of kubectl, gcloud or --save. Repeatable."
    for option in (
        click.option("--save", metavar="FILE", help="Also write the evidence, without secrets, for a bug report."),
        click.option("--from", "files", metavar="FILE", multiple=True, help=saved),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    ):
        command = option(command)
    return command


@click.command()
@with_job_name
@click.option("--pod", help="Explain this Pod instead, whoever made it.")
@click.option("--namespace", help="Where the job or Pod is. By default, your team's namespace.")
@click.option("--show", is_flag=True, help="Add the manifest.")
@_with_evidence
@with_target
def inspect(
    target: "Target",
    name: str | None,
    pod: str | None,
    namespace: str | None,
    show: bool,
    as_json: bool,
    files: tuple[str, ...],
    save: str | None,
) -> None:
    """Say why a job is not running, who can act, and how."""
    import json

    if name and pod:
        raise click.UsageError("name a job or give --pod, not both")
    if files:
        from gkenap.diagnosis.offline import inspect_files

        diagnosis = inspect_files(files, name, pod=pod, namespace=namespace)
    else:
        from gkenap.jobs.client import Jobs

        diagnosis = Jobs(target).inspect(pod or required(name), namespace=namespace, pod=bool(pod))
    if as_json:
        click.echo(json.dumps(diagnosis.to_dict() | ({"manifest": diagnosis.manifest} if show else {}), indent=2))
    else:
        _print_diagnosis(diagnosis)
    if show and not as_json:
        import yaml

        say("\n---\n" + yaml.safe_dump(diagnosis.manifest, sort_keys=False).rstrip())
    _save(diagnosis.evidence, save)


@click.command()
@_with_evidence
@with_target
def doctor(target: "Target", as_json: bool, files: tuple[str, ...], save: str | None) -> None:
    """Check your login, and the cluster's controllers, queues, classes, limits and nodes. Exit 1 on a fault."""
    import json

    if files:
        from gkenap.diagnosis.offline import check_files

        checkup = check_files(files)
    else:
        from gkenap.cluster.session import Session
        from gkenap.diagnosis.judge import check_cluster
        from gkenap.diagnosis.live_cluster import collect_cluster

        checkup = check_cluster(collect_cluster(Session(target)))
    if as_json:
        click.echo(json.dumps(checkup.to_dict(), indent=2))
    else:
        table(["CHECK", "RESULT"], checkup.areas.items())
        for finding in checkup.findings:
            _print_finding(finding.kind.capitalize(), finding)
        _print_skipped(checkup.skipped)
    _save(checkup.evidence, save)
    if not checkup.healthy:
        click.get_current_context().exit(1)


def _save(evidence: "Evidence", file: str | None) -> None:
    if file:
        from pathlib import Path

        from gkenap.diagnosis.offline import refusing_odd_shapes
        from gkenap.diagnosis.saved import save_evidence

        with refusing_odd_shapes():
            save_evidence(evidence, Path(file))
        tell(f"Saved the evidence to {file}. It holds names and events, but no commands, variables' values or secrets.")


def _print_diagnosis(diagnosis: "Diagnosis") -> None:
    counts = {"restarts": diagnosis.restarts, "preemptions": diagnosis.preemptions}
    setbacks = "".join(f", {what}: {count}" for what, count in counts.items() if count)
    what = "Pod" if diagnosis.kind == "Pod" else "Job"
    say(f"{what} {diagnosis.namespace}/{diagnosis.name}: {diagnosis.state}{setbacks}")
    _print_finding("Verdict", diagnosis.verdict)
    for note in diagnosis.notes:
        _print_finding("Note", note)
    _print_section("Capacity", [_describe(capacity) for capacity in diagnosis.capacity])
    _print_section("Timeline", [f"{moment.time}  {moment.what}" for moment in diagnosis.timeline])
    _print_skipped(diagnosis.skipped)


def _describe(capacity: "Capacity") -> str:
    if not capacity.machine_type:
        return f"{capacity.nodes} x a node that is gone, or was not read"
    priority = capacity.class_priority and f"class priority {capacity.class_priority}"
    return ", ".join(
        filter(None, [f"{capacity.nodes} x {capacity.machine_type}", capacity.capacity, capacity.zone, priority])
    )


def _print_finding(title: str, finding: "Finding") -> None:
    lines = [f"- {line}" for line in finding.evidence]
    lines += [f"Who can act: {finding.who}"] if finding.who != "nobody" else []
    lines += [f"What to do: {finding.fix}"] if finding.fix else []
    say(f"\n{title} ({finding.cause}): {finding.summary}")
    for line in lines:
        say(f"  {line}")


def _print_skipped(skipped: dict[str, str]) -> None:
    _print_section("Skipped", [f"{source}: {why}" for source, why in skipped.items()])


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        say(f"\n{title}\n" + "\n".join(f"  {line}" for line in lines))
