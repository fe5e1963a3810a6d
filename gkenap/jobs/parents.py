"""Finds the jobs and sweeps that `--after` names."""

from collections import deque
from collections.abc import Iterable, Sequence

from gkenap.cluster.known_jobs import KnownJob
from gkenap.cluster.session import Session
from gkenap.errors import Problem, Refused, refuse_if
from gkenap.jobs.control import settled_status
from gkenap.jobs.status import JobStatus
from gkenap.jobs.sweep import find_named
from gkenap.kube.holds import Parent, by_reference, parents_of
from gkenap.kube.jobsets import JobSet
from gkenap.profile import Team


def parent_status(session: Session, team: Team, name: str) -> JobStatus | None:
    """The status of the team's job or sweep of that name, if it has one."""
    found = find_named(session, name, [team])
    return settled_status(session, found) if isinstance(found, KnownJob) else found.status() if found else None


def unfinished_parents(session: Session, team: Team, names: Sequence[str]) -> list[Parent]:
    """Those of the named that have yet to succeed. Refuses one that is missing, or can no longer succeed."""
    found = {name: parent_status(session, team, name) for name in dict.fromkeys(names)}
    refuse_if(problem for name, status in found.items() if (problem := _problem(name, status, team)))
    return [
        Parent(status.name, points=status.sweep_size or 0) if status.counts else Parent(status.name, status.uid)
        for status in found.values()
        if status and not status.finished
    ]


def require_no_cycle(sweep: str, parents: Sequence[Parent], jobsets: Iterable[JobSet]) -> None:
    """Refuses new points whose parents wait, however indirectly, for their sweep.

    Only a sweep can close a cycle: it is awaited by its name, and a job by a UID that no earlier job can know.
    """
    held = by_reference(each for each in jobsets if each.is_held and not each.is_terminating)
    chains, seen = deque([parent] for parent in parents), set()
    while chains:
        chain = chains.popleft()
        key = chain[-1].reference
        if key == sweep:
            names = ", which waits for ".join(each.name for each in chain)
            rule = f"{sweep} would wait for {names}, so none of them would start"
            raise Refused(Problem("--after", rule, f"take {chain[0].name} out of --after, or choose another --name"))
        if key not in seen:
            seen.add(key)
            awaited = dict.fromkeys(parent for each in held.get(key, ()) for parent in parents_of(each))
            chains += ([*chain, parent] for parent in awaited)


def _problem(name: str, status: JobStatus | None, team: Team) -> Problem | None:
    if not status:
        return Problem("--after", f"team {team.name} has no job {name}", "submit that first; see `gkenap job list`")
    is_short = (status.counts or {}).keys() - {"running", "pending", "queued", "succeeded"}
    if is_short or (status.finished and status.state != "Succeeded"):
        why = status.reason if status.counts else status.state.lower()
        fix = "submit it again first" if "missing" in is_short else f"`gkenap job rerun {name}` first"
        return Problem("--after", f"{name} will not succeed as it is ({why})", fix)
    return None
