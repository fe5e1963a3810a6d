"""Jobs in a working queue that Kueue has not admitted, or has sent back."""

import re
from collections.abc import Iterator

from gkenap.diagnosis import shortage
from gkenap.diagnosis.admission_checks import check_facts, check_reading, is_being_checked
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.rules import topology
from gkenap.diagnosis.rules.kueue import job_of
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import amount_of, counted, some
from gkenap.kube import labels
from gkenap.kube.fields import mapping, mappings_at, number, text
from gkenap.kube.queues import QuotaHolder

# The scheduler passed it over for one cycle, met a passing error, or admits one job at a time.
_ROUTINE = re.compile(
    "no longer fits after processing|overlapping preemption targets|to be in PodsReady condition"
    "|Failed to admit workload|Could not obtain workload namespace|has failed admission checks"
)
_PRIORITY = "A higher --priority preempts a lower one, in the same team or on borrowed quota."
_FAIR_PRIORITY = "A higher --priority preempts a lower one in the same team. Between teams, their shares decide."
_MISMATCHES = {
    r"(does not support|supports only) TopologyAwareScheduling|the requested level|no requested topology level": (
        "Give its Pods a `kueue.x-k8s.io/podset-*-topology` annotation only if the flavor has a `topologyName`, "
        "and with one of that Topology's levels."
    ),
    r"untolerated taint|doesn't match node affinity": (
        "Select hardware that the queue has, and tolerate each taint that Kueue names for it. "
        "`gkenap job submit --dry-run` shows the selectors and tolerations that it takes."
    ),
}
_INVALID = {
    "didn't satisfy LimitRange": "Bring --cpu and --memory within `kubectl -n {namespace} describe limitrange`.",
    "resources validation failed": "Make each request no larger than its limit.",
    "does not support use of resource claims": "Name a resourceClaimTemplateName in place of the resourceClaimName.",
}
_OTHER_FIXES = {
    "namespace doesn't match ClusterQueue selector": (
        "Make the ClusterQueue's `namespaceSelector` match the namespace: in `kueue.config_path` if the queues are "
        "your own, and else with `pulumi up --refresh`."
    ),
    r"flavor \S+ not found|missing in TAS cache": "Restore the flavor and its Topology: `pulumi up --refresh`.",
}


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
def requests_invalid(s: Snapshot) -> Explanation | None:
    """Kueue refuses the job's requests, as when they break a LimitRange."""
    for sign, fix in _INVALID.items():
        if sign in s.kueue_says:
            return Explanation(
                "Kueue refuses what its Pods request.", [s.kueue_says], fix.format(namespace=s.namespace)
            )
    return None


@cause("Kueue", "fault", "job owner")
def never_fits(s: Snapshot) -> Explanation | None:
    """The job needs more than its queue could ever hold, with all borrowing."""
    if "insufficient quota" not in s.kueue_says or not (flavors := shortage.too_big(s)) or shortage.busy(s):
        return None
    best, sliced = flavors[0], any(labels.TPU_TOPOLOGY in pods.template.selector for pods in shortage.pod_sets(s))
    if sliced:
        less = "Use fewer --num-slices or a smaller --topology"
    elif best.nodes_left:
        less = f"Lower --num-nodes to {best.nodes_left}"
    else:
        less = "Choose a smaller --compute-type" if best.nodes_left == 0 else "Lower --num-nodes"
    size = best.describe("at most")
    summary = f"It can never start, since its queue may not hold that much of {best.flavor}: {size}."
    others = [f"Of {one.flavor}: {one.describe('at most')}" for one in flavors[1:]]
    fix = f"{less}, or have {shortage.quota_keys(s, best)} raised."
    return Explanation(summary, others, fix, f"over its queue's quota: {size}")


@cause("Kueue", "fault", "job owner")
def no_flavor(s: Snapshot) -> Explanation | None:
    """No flavor of the job's queue matches its selectors, tolerations and topology."""
    for sign, fix in _MISMATCHES.items():
        if re.search(sign, s.kueue_says) and not shortage.busy(s):
            return Explanation("No flavor of its queue matches it.", [s.kueue_says], fix, "no flavor matches")
    return None


@cause("Kueue", "wait", "nobody")
def preempted(s: Snapshot) -> Explanation | None:
    """The job gave up its quota to another job, and is queued again."""
    if s.state != "Queued" or s.eviction.reason != "Preempted":
        return None
    winner = re.search(r"\(UID: ([\w-]+)", s.eviction.message)
    names = [job_of(one) for one in s.evidence.workloads if winner and one.uid == winner[1]]
    summary = f"It was preempted{' by ' + names[0] if names else ''}, and is queued again."
    fix = f"It restarts by itself. {_priority_rule(s)} Borrowed quota can always be taken back."
    needs = [f"Of {one.flavor}: {one.describe('free')}" for one in shortage.busy(s)]
    return Explanation(summary, [s.eviction.message, *needs, *_queue_facts(s)], fix, "preempted, waiting for quota")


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
    if not is_being_checked(s) or shortage.busy(s):
        return None
    fix = "Wait. Queued provisioning starts it when Google has all of its machines at once."
    if not (found := check_reading(s)):
        return Explanation("It waits for an admission check.", check_facts(s), fix, "waiting for an admission check")
    nodes = counted(s.expected, "node")
    summary = f"It waits for {nodes} from queued provisioning: {found.meaning}."
    return Explanation(summary, check_facts(s), f"{fix} If it lasts: {found.fix}", f"waiting for {nodes} from Google")


@cause("Kueue", "wait", "nobody")
def waiting_for_quota(s: Snapshot) -> Explanation | None:
    """Other jobs hold the quota. The nodes needed and free, the job's position and the holders are shown."""
    if not (flavors := shortage.busy(s)):
        return None
    size, fix = flavors[0].describe("free"), f"Wait, or cancel a job of your own that holds it. {_priority_rule(s)}"
    if victims := re.search(r"Pending the preemption of (\d+)", s.kueue_says):
        fix = f"Wait. Kueue is stopping {counted(int(victims[1]), 'job')} to make room for it."
    others = [f"Of {one.flavor}: {one.describe('free')}" for one in flavors[1:]]
    summary = f"It waits for quota of {flavors[0].flavor}, which other jobs hold: {size}."
    return Explanation(summary, [*others, *_queue_facts(s)], fix, f"waiting for quota: {size}")


@cause("Kueue", "fault", "platform admin")
def inadmissible(s: Snapshot) -> Explanation | None:
    """Kueue turned the job down for another reason, which is quoted."""
    # What Kueue said of a queue that has since come back is stale.
    stale = re.match(r"(Local|Cluster)Queue \S+ ", s.kueue_says)
    if not s.kueue_says or stale or s.eviction or _ROUTINE.search(s.kueue_says):
        return None
    known = (fix for sign, fix in _OTHER_FIXES.items() if re.search(sign, s.kueue_says))
    fix = next(known, "Change what the message names.")
    return Explanation("Kueue will not admit it.", [s.kueue_says], fix, "not admitted by Kueue")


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


def _priority_rule(s: Snapshot) -> str:
    return _FAIR_PRIORITY if mapping(s.cluster_queue, "spec", "fairSharing") else _PRIORITY


def _queue_facts(s: Snapshot) -> Iterator[str]:
    for summary in s.evidence.all("PendingWorkloadsSummary"):
        for item in mappings_at(summary, "items"):
            if text(item, "metadata", "name") == s.workload.name:
                waiting = number(s.cluster_queue, "status", "pendingWorkloads")
                position = number(item, "positionInClusterQueue") + 1
                yield f"Position in the queue: {position}" + (f" of {waiting}" if waiting >= position else "")
    wanted = {one.flavor: one for one in shortage.busy(s)}
    for queue in _sharing_quota(s):
        for flavor, amounts in queue.reserved.items():
            if (short := wanted.get(flavor)) and (held := amounts.get(short.telling_resource)):
                yield f"Queue {queue.name} holds {amount_of(short.telling_resource, held)} of {flavor}"
    holders = [job_of(one) for one in s.evidence.workloads if one.holds_quota and one.flavors & wanted.keys()]
    yield f"Held by {some(holders, 10)}" if holders else ""


def _sharing_quota(s: Snapshot) -> list[QuotaHolder]:
    """The ClusterQueues that share quota with the job's, that one included."""
    own, queues = s.cluster_queue, s.evidence.cluster_queues
    return [queue for queue in queues if queue.name == own.name or (own.cohort and queue.cohort == own.cohort)]


# This module's rules, each outranking those after it.
RANKING = (
    uncovered_resource,
    requests_invalid,
    never_fits,
    *topology.RANKING,
    no_flavor,
    preempted,
    gang_timeout,
    check_pending,
    waiting_for_quota,
    inadmissible,
    in_line,
)
