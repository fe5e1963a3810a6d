"""What a job's owner can expect: for a queued job what blocks it and until when, and for a running one its pulse."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gkenap.diagnosis import shortage
from gkenap.diagnosis.line import busy_tree, forecast
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import counted
from gkenap.kube.durations import describe_duration
from gkenap.kube.fields import NEVER, number, stamp, text, when
from gkenap.kube.resources import Resources

RECENT_WAITS, LAST_OUTPUT = "RecentWaits", "LastOutput"
"""The kinds under which the evidence has these two figures, which no Kubernetes object holds."""
RECENT_DAYS = 7


@dataclass(frozen=True)
class Outlook:
    """When a waiting job should start, or when a running one last printed. A figure that is not known is None."""

    quota_by: str | None = None
    """When it should have quota, if the jobs in its way run to their time limits."""
    typical_wait_seconds: int | None = None
    last_output: str | None = None
    """When its latest line was written."""
    lines: list[str] = field(default_factory=list)
    """The same in words."""


def outlook_of(s: Snapshot) -> Outlook:
    """The outlook of a job that is in line or running. Any other has an empty one."""
    if s.state == "Running":
        return _of_running(s)
    if s.state != "Queued" or s.jobset.is_held or s.workload.holds_quota:
        return Outlook()
    (quota_by, on_quota), (typical, on_waits) = _on_quota(s), _on_recent_waits(s)
    return Outlook(quota_by, typical, None, [*on_quota, *on_waits])


def _on_quota(s: Snapshot) -> tuple[str | None, list[str]]:
    """The forecast for the flavor that the job would get first."""
    quotas, now = s.evidence.queue_tree.quotas(s.cluster_queue.name), s.evidence.now
    need = sum((pods.request.charged(pods.count) for pods in shortage.pod_sets(s)), Resources())
    if not (found := [(forecast(s, one.flavor, need), one) for one in shortage.busy(s) if one.flavor in quotas]):
        return None, []
    best, short = min(found, key=lambda pair: (pair[0].time == NEVER, pair[0].time))
    lines = list(_blockers(s, short))
    lines += [f"Ahead of it in its team's line: {counted(best.ahead, 'job')}."] if best.ahead else []
    if best.time == NEVER:
        return None, [*lines, f"When it will have quota cannot be known: {best.doubt}."]
    if best.time <= now:
        return None, [*lines, "It should have quota as soon as the jobs that are to make way for it have stopped."]
    by = f"{stamp(best.time)}, in {describe_duration((best.time - now).total_seconds())}"
    return stamp(best.time), [
        *lines,
        f"By the other jobs' time limits, it should have quota by {by}. It can be later if one restarts, which "
        "renews its limit, or if a newer job that is smaller or of higher priority goes first.",
    ]


def _on_recent_waits(s: Snapshot) -> tuple[int | None, list[str]]:
    if not (waits := next(iter(s.evidence.all(RECENT_WAITS)), None)):
        return None, []
    what = f"{waits.name} in the last {RECENT_DAYS} days"
    if not (jobs := number(waits, "status", "jobs")):
        return None, [f"There is no typical wait: no job of its team is on record as getting {what}."]
    typical, longest = (number(waits, "status", name) for name in ("median_seconds", "longest_seconds"))
    basis = f"the median of {counted(jobs, 'job')}; the longest was {describe_duration(longest)}"
    return typical, [f"Its team's typical wait for {what} was {describe_duration(typical)} ({basis})."]


def _blockers(s: Snapshot, short: shortage.Shortage) -> Iterator[str]:
    """Whose jobs are in the way, counted in nodes such as the job's."""
    tree, own, flavor = busy_tree(s.evidence), s.cluster_queue.name, short.flavor
    guarantee = tree.quotas(own)[flavor].guaranteed
    if not (each := short.each.only(guarantee)):
        return
    resource = short.telling_resource if short.telling_resource in each else each.scarcest_in(guarantee)
    ours = tree.held(own, flavor).get(resource, 0)
    theirs = sum(tree.held(queue.name, flavor).get(resource, 0) for queue in tree.neighbours(own, flavor))
    owned, size = each.count_in(guarantee), each[resource] or 1
    yield (
        f"In nodes of this job's size, it needs {short.nodes}. Its team is guaranteed {owned} and holds "
        f"{round(ours / size, 2):g}, and other teams hold {round(theirs / size, 2):g}."
    )
    if short.nodes > owned:
        yield "That is more than the whole guarantee, so it can reclaim nothing, and waits for quota to borrow."
    elif not each.scaled(short.nodes).fits_in(tree.unused(own, flavor)):
        yield "Its own team's jobs block it: they leave too little of the guarantee, and too little can be borrowed."


def _of_running(s: Snapshot) -> Outlook:
    if not (read := s.evidence.all(LAST_OUTPUT)):
        return Outlook()
    running = sum(pod.phase == "Running" for pod in s.pods)
    among = f" That is of {len(read)} of its {running} running Pods." if len(read) < running else ""
    latest = max(read, key=lambda one: (when(one, "status", "time"), one.name))
    if (time := when(latest, "status", "time")) == NEVER:
        return Outlook(lines=[f"Its logs hold no output so far.{among}"])
    rank = text(latest, "status", "rank")
    source = f", from rank {rank}" if rank and running > 1 else ""
    return Outlook(last_output=stamp(time), lines=[f"Its last output was {s.ago(time)} ago{source}.{among}"])
