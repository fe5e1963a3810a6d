"""Jobs that Kueue has not admitted, or has sent back."""

import re
from collections.abc import Iterator

from gkenap.addons import controller_types
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import dig, mapping, mappings_at, number, text
from gkenap.kube.objects import KubeObject, Notice
from gkenap.kube.queues import QuotaHolder
from gkenap.kube.workloads import Workload

_TOO_BIG = re.compile(r"insufficient quota for (\S+) in flavor ([\w.-]*\w)")
_BUSY = re.compile(r"insufficient unused quota for (\S+) in flavor ([\w.-]*\w)")
# The scheduler passed it over for one cycle, or admits one job at a time.
_ROUTINE = re.compile("no longer fits after processing|overlapping preemption targets|to be in PodsReady condition")
_PRIORITY = "A higher --priority preempts a lower one, in the same team or on borrowed quota."
_MOST_POD_SETS = 8


def job_of(workload: Workload) -> str:
    """The job that a Workload stands for, as `namespace/name`."""
    return f"{workload.namespace}/{text(workload.owner, 'name') or workload.name}"


def _busy(s: Snapshot) -> list[tuple[str, str]]:
    """The resources and flavors that it could have, were they free."""
    hopeless = {flavor for _, flavor in _TOO_BIG.findall(s.kueue_says)}
    return [(resource, flavor) for resource, flavor in _BUSY.findall(s.kueue_says) if flavor not in hopeless]


def _checks(s: Snapshot, *states: str) -> list[str]:
    checks = [check for check in mappings_at(s.workload, "status", "admissionChecks") if check.get("state") in states]
    lines = [f"Check {text(check, 'name')} is {text(check, 'state')}: {Notice(check).message}" for check in checks]
    for request in s.evidence.all("ProvisioningRequest") if checks else ():
        if text(request.owner, "name") == s.workload.name:
            news = request.condition("Failed", "True") or request.condition("Provisioned", "False")
            lines += [f"ProvisioningRequest {request.name}: {news.quote}"] if news else []
    return lines


@cause("Kueue", "fault", "job owner")
def check_rejected(s: Snapshot) -> Explanation | None:
    """An admission check, such as queued provisioning, rejected the job."""
    rejected = _checks(s, "Rejected")
    if not rejected and s.eviction.reason != "DeactivatedDueToAdmissionCheck":
        return None
    events = [event.quote for event in s.events(s.workload, "AdmissionCheckRejected")[-1:]]
    fix = "Remove what the check objects to, and submit the job again."
    evidence = [*rejected, s.eviction.message, *events]
    return Explanation("An admission check rejected it.", evidence, fix, "rejected by an admission check")


@cause("Kueue", "fault", "job owner")
def gave_up(s: Snapshot) -> Explanation | None:
    """Kueue gave up, since the job's Pods never all became ready."""
    if s.eviction.reason != "DeactivatedDueToRequeuingLimitExceeded":
        return None
    fix = "Submit it again and inspect it while it is Pending. `kueue.gang_retries` sets the number of tries."
    return Explanation(
        "Kueue gave up: in no try did all its Pods become ready.", [s.eviction.quote], fix, "Kueue gave up"
    )


@cause("Kueue", "fault", "platform admin")
def on_hold(s: Snapshot) -> Explanation | None:
    """Someone deactivated the job, or it is suspended and names no queue."""
    if s.state != "Queued":
        return None
    if dig(s.workload, "spec", "active") is False:
        return Explanation(
            "Its Workload was deactivated.", ["spec.active is false"], _resume(s.workload, '"active":true')
        )
    if not s.queue:
        fix = f"Submit it again with the label {labels.QUEUE}, or without `suspend`."
        return Explanation("It is suspended and names no queue, so nothing will start it.", [s.kueue_says], fix)
    return None


@cause("Kueue", "fault", "platform admin")
def no_workload(s: Snapshot) -> Explanation | None:
    """Kueue has made no Workload for the job."""
    groups, priority = len(s.jobset.replicated_jobs), s.subject.label(labels.PRIORITY)
    if s.state != "Queued" or s.workload or not (s.evidence.covers("Workload", s.namespace) or groups > _MOST_POD_SETS):
        return None
    evidence = [f"It was created {s.ago(s.subject.created)} ago, for queue {s.queue}; Kueue takes seconds at most"]
    kueue = controller_types()["kueue"].deployment()
    fix = (
        f"Only Kueue's log says why: `kubectl -n {kueue.namespace} logs deployment/{kueue.name}`. "
        "Check that its JobSet integration is on, and restart it if JobSet was installed after it."
    )
    if groups > _MOST_POD_SETS:
        evidence.append(f"It has {groups} replicated jobs, and a Workload holds at most {_MOST_POD_SETS}")
        fix = f"Submit it with at most {_MOST_POD_SETS} replicated jobs."
    elif priority and s.evidence.lacks("WorkloadPriorityClass", priority):
        evidence.append(f"Its priority class {priority} does not exist")
        fix = f"Submit it with another --priority, or add {priority} to `job_priorities` and run `pulumi up`."
    return Explanation("Kueue has made no Workload for it, so it is in no queue.", evidence, fix, "no Workload yet")


@cause("Kueue", "fault", "platform admin")
def queue_missing(s: Snapshot) -> Explanation | None:
    """The job's LocalQueue or ClusterQueue does not exist."""
    if s.state != "Queued":
        return None
    said = re.search(r"(LocalQueue|ClusterQueue) (\S+) (doesn't exist|not found)", s.kueue_says)
    behind = text(s.local_queue, "spec", "clusterQueue")
    if s.evidence.lacks("LocalQueue", s.queue, s.namespace):
        kind, name = "LocalQueue", s.queue
    elif behind and s.evidence.lacks("ClusterQueue", behind):
        kind, name = "ClusterQueue", behind
    elif said and not (s.local_queue if said[1] == "LocalQueue" else s.cluster_queue):
        kind, name = said[1], said[2]
    else:
        return None
    others = some(queue.name for queue in s.evidence.all("LocalQueue") if queue.namespace == s.namespace)
    fix = "Submit it to a queue that exists. If this one should, run `pulumi up --refresh`."
    evidence = [s.kueue_says, f"Queues in {s.namespace}: {others}" if others else ""]
    return Explanation(f"{kind} {name} does not exist.", evidence, fix, f"queue {name} does not exist")


def inactive_fix(queue: KubeObject) -> str:
    """The advice for an inactive queue: to resume it if it was stopped, and else to restore what it lacks."""
    if text(queue, "spec", "stopPolicy") in ("", "None"):
        return "Restore what the message names: `pulumi up --refresh`."
    return _resume(queue, '"stopPolicy":"None"')


def _resume(body: KubeObject, field: str) -> str:
    where = f"-n {body.namespace} " if body.namespace else ""
    target = f"{body.kind.lower()} {body.name}"
    return f"""Resume it: `kubectl {where}patch {target} --type=merge -p '{{"spec":{{{field}}}}}'`."""


@cause("Kueue", "fault", "platform admin")
def queue_inactive(s: Snapshot) -> Explanation | None:
    """The job's queue is stopped, or lacks a flavor or a check."""
    if s.state != "Queued":
        return None
    for queue in (s.cluster_queue, s.local_queue):
        if inactive := queue.condition("Active", "False"):
            summary = f"{queue.kind} {queue.name} admits nothing."
            return Explanation(summary, [inactive.quote], inactive_fix(queue), f"queue {queue.name} is inactive")
    said = re.search(r"(LocalQueue|ClusterQueue) (\S+) is (inactive|stopped|terminating)", s.kueue_says)
    if said and not s.local_queue.condition("Active", "True"):
        fix = "See why with `gkenap doctor`."
        return Explanation(f"{said[1]} {said[2]} admits nothing.", [s.kueue_says], fix, f"queue {said[2]} is inactive")
    return None


@cause("Kueue", "fault", "job owner")
def uncovered_resource(s: Snapshot) -> Explanation | None:
    """The job requests a resource that its queue has no quota for."""
    if not (said := re.search(r"resource (\S+) unavailable in ClusterQueue", s.kueue_says)):
        return None
    fix = f"Drop the request for {said[1]}, or use a queue whose coveredResources include it."
    return Explanation(
        f"Its queue has no quota of any size for {said[1]}.", [s.kueue_says], fix, f"no quota for {said[1]}"
    )


@cause("Kueue", "fault", "job owner")
def never_fits(s: Snapshot) -> Explanation | None:
    """The job needs more than its queue could ever hold, with all borrowing."""
    if not (short := _TOO_BIG.findall(s.kueue_says)) or _busy(s):
        return None
    what = some(dict.fromkeys(f"{resource} in {flavor}" for resource, flavor in short))
    fix = "Lower --num-nodes, or have the flavor's `autoprovisioning_max_count` or the team's quota raised."
    summary = f"It can never start: it needs more {what} than its queue may ever hold."
    return Explanation(summary, [s.kueue_says], fix, "larger than its queue's whole quota")


@cause("Kueue", "fault", "job owner")
def no_flavor(s: Snapshot) -> Explanation | None:
    """No flavor of the job's queue matches its selectors and tolerations."""
    if not re.search("untolerated taint|doesn't match node affinity", s.kueue_says) or _busy(s):
        return None
    fix = "Select hardware that the queue has; `gkenap job submit --dry-run` shows the selectors that it takes."
    return Explanation("No flavor of its queue matches it.", [s.kueue_says], fix, "no flavor matches")


@cause("Kueue", "wait", "nobody")
def preempted(s: Snapshot) -> Explanation | None:
    """The job gave up its quota to another job, and is queued again."""
    if s.state != "Queued" or s.eviction.reason != "Preempted":
        return None
    winner = re.search(r"\(UID: ([\w-]+)", s.eviction.message)
    names = [job_of(one) for one in s.evidence.workloads if winner and one.uid == winner[1]]
    summary = f"It was preempted{' by ' + names[0] if names else ''}, and is queued again."
    fix = f"It restarts by itself. {_PRIORITY} Borrowed quota can always be taken back."
    return Explanation(summary, [s.eviction.message, *_queue_facts(s)], fix, "preempted, waiting for quota")


@cause("Kueue", "wait", "job owner")
def gang_timeout(s: Snapshot) -> Explanation | None:
    """The job's Pods were not all ready in time, so Kueue requeued it."""
    if s.state != "Queued" or s.eviction.reason != "PodsReadyTimeout":
        return None
    state = mapping(s.workload, "status", "requeueState")
    next_try = text(state, "requeueAt") or "once"
    tries = f"Requeued {number(state, 'count')} times; next at {next_try}" if state else ""
    fix = "Inspect it again once it is Pending, to see what holds its Pods. `kueue.gang_timeout` sets the time."
    summary = "Its Pods were not all ready in time, so Kueue released its nodes and requeued it."
    return Explanation(summary, [s.eviction.quote, tries], fix, "requeued: its Pods were not ready in time")


@cause("Kueue", "wait", "nobody")
def check_pending(s: Snapshot) -> Explanation | None:
    """The job has quota, and waits for an admission check such as queued provisioning."""
    retrying = s.eviction.reason == "AdmissionCheck"
    if s.state != "Queued" or not (s.workload.holds_quota or retrying):
        return None
    if not (checks := _checks(s, "Pending", "Retry")):
        return None
    fix = "Wait. Queued provisioning starts it when Google has all of its machines at once."
    evidence = [*checks, s.eviction.message]
    return Explanation("It waits for an admission check.", evidence, fix, "waiting for an admission check")


@cause("Kueue", "wait", "nobody")
def waiting_for_quota(s: Snapshot) -> Explanation | None:
    """Other jobs hold the quota. The job's position and the holders are shown."""
    if not (busy := _busy(s)):
        return None
    what = some(dict.fromkeys(flavor for _, flavor in busy))
    fix = f"Wait, or cancel a job that holds it. {_PRIORITY}"
    return Explanation(f"It waits for quota of {what}, which other jobs hold.", list(_queue_facts(s)), fix)


@cause("Kueue", "fault", "platform admin")
def inadmissible(s: Snapshot) -> Explanation | None:
    """Kueue turned the job down for another reason, which is quoted."""
    # What Kueue said of a queue that has since come back is stale.
    stale = re.match(r"(Local|Cluster)Queue \S+ ", s.kueue_says)
    if not s.kueue_says or stale or s.eviction or _ROUTINE.search(s.kueue_says):
        return None
    return Explanation(
        "Kueue will not admit it.", [s.kueue_says], "Change what the message names.", "not admitted by Kueue"
    )


@cause("Kueue", "wait", "nobody")
def in_line(s: Snapshot) -> Explanation | None:
    """The job is in the queue, and Kueue has not ruled on it yet."""
    if s.state != "Queued" or not s.workload:
        return None
    if s.workload.holds_quota:
        return Explanation("It has its quota, and Kueue is about to start it.", short="being admitted")
    strict = text(s.cluster_queue, "spec", "queueingStrategy") == "StrictFIFO"
    evidence = [s.kueue_says if _ROUTINE.search(s.kueue_says) else "", *_queue_facts(s)]
    evidence += ["The queue is StrictFIFO, so only its first job is tried"] if strict else []
    return Explanation("It is in the queue, and Kueue has not ruled on it yet.", evidence, short="waiting for its turn")


def _queue_facts(s: Snapshot) -> Iterator[str]:
    busy = _busy(s)
    # Kueue also lists each flavor that the job never asked for.
    yield from re.findall(r"insufficient unused quota for [^,]*(?:, \S+ more needed)?", s.kueue_says)
    for summary in s.evidence.all("PendingWorkloadsSummary"):
        for item in mappings_at(summary, "items"):
            if text(item, "metadata", "name") == s.workload.name:
                waiting = number(s.cluster_queue, "status", "pendingWorkloads")
                position = number(item, "positionInClusterQueue") + 1
                yield f"Position in the queue: {position}" + (f" of {waiting}" if waiting >= position else "")
    for queue in _sharing_quota(s):
        for flavor in mappings_at(queue, "status", "flavorsReservation"):
            held = [
                f"{text(one, 'total')} {text(one, 'name')}"
                for one in mappings_at(flavor, "resources")
                if (one.get("name"), flavor.get("name")) in busy and text(one, "total") not in ("", "0")
            ]
            if held:
                yield f"Queue {queue.name} holds {', '.join(held)} of {text(flavor, 'name')}"
    wanted = {flavor for _, flavor in busy}
    holders = [job_of(one) for one in s.evidence.workloads if one.holds_quota and one.flavors & wanted]
    yield f"Held by {some(holders, 10)}" if holders else ""


def _sharing_quota(s: Snapshot) -> list[QuotaHolder]:
    """The ClusterQueues that share quota with the job's, that one included."""
    own, queues = s.cluster_queue, s.evidence.cluster_queues
    return [queue for queue in queues if queue.name == own.name or (own.cohort and queue.cohort == own.cohort)]


# This module's rules, each outranking those after it.
RANKING = (
    check_rejected,
    gave_up,
    on_hold,
    no_workload,
    queue_missing,
    queue_inactive,
    uncovered_resource,
    never_fits,
    no_flavor,
    preempted,
    gang_timeout,
    check_pending,
    waiting_for_quota,
    inadmissible,
    in_line,
)
