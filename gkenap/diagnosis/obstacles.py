"""What the scheduler and the volumes' drivers hold against a job's Pods, judged by their signs."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from gkenap.diagnosis.cause import Explanation
from gkenap.diagnosis.gangs import reading_for_gang
from gkenap.diagnosis.signs.base import Reading, reading
from gkenap.diagnosis.signs.scheduler import ABOUT_A_NODE, ABOUT_THE_POD, OTHER_HARDWARE, OTHER_ZONE
from gkenap.diagnosis.signs.volumes import DEFINITE, MOUNT_FAILURES
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import counted
from gkenap.kube.events import Event, in_order
from gkenap.kube.pods import Pod
from gkenap.kube.start_errors import failed_mounts, scheduler_message, volume_fault, without_names

SETUP_TIME = timedelta(minutes=10)
"""How long a node, a driver or a volume may take to be ready before that is a fault."""
IF_IT_LASTS = "Wait. If it lasts: {}"
_ONCE_OVERDUE = {"volume-pending": "volume-unusable", "devices-pending": "devices-unusable"}
# The autoscaler did not try such a pool at all, and it may be the one that suits the Pod.
_SKIPPED_POOL = r"max [\w, .-]*reached|exceeded quota|backoff|not ready for scale-up"
# Until NAP has taken a Pod up, the autoscaler reports on the pools that exist, though a new one may suit it.
_TIME_FOR_A_POOL = timedelta(minutes=5)


def events_in_order(s: Snapshot, pod: Pod) -> list[Event]:
    """All the Pod's events, the oldest first."""
    return in_order(s.evidence.events_of(pod))


def is_overdue(s: Snapshot, pod: Pod) -> bool:
    """Whether the Pod has been on its node, or been turned down by the scheduler, for longer than set-up takes."""
    scheduled = pod.condition("PodScheduled")
    return "lastTransitionTime" in scheduled and s.evidence.now - scheduled.since >= SETUP_TIME


def scheduler_says(s: Snapshot) -> str:
    """Why the waiting Pod has no node, without the scheduler's account of preemption, which repeats its reasons."""
    said = scheduler_message(s.waiting, events_in_order(s, s.waiting)) if s.waiting else ""
    return said if "waiting for the preemption" in said else said.partition(" preemption: ")[0]


def on_nodes(s: Snapshot, message: str) -> list[Reading]:
    """The objections to nodes in a message, the most telling first."""
    return ABOUT_A_NODE.read(s, message) + OTHER_HARDWARE.read(s, message)


def objections(s: Snapshot) -> list[str]:
    """What is held against the Pod in each pool, or else on each node: `On 2 nodes, too few GPUs are free`."""
    return _tally(s, _pools_refusal(s), "In", "node group") or _tally(s, scheduler_says(s), "On", "node")


def advice_for_pools(s: Snapshot) -> str:
    """What would make the Pod fit a pool that it selects and tolerates, if the autoscaler says."""
    found = [reading_for_gang(s, one) for one in ABOUT_A_NODE.read(s, _pools_refusal(s))]
    return f"In a pool that it may use, {found[0].meaning}. {found[0].fix}" if found else ""


def _pools_refusal(s: Snapshot) -> str:
    return "".join(s.scale_ups.said("^NotTriggerScaleUp")[-1:])


def _tally(s: Snapshot, message: str, where: str, noun: str) -> list[str]:
    counts: Counter[str] = Counter()
    for count, reason in re.findall(r"[:,] (\d{1,6}) ([^,]+)", message):
        for found in on_nodes(s, reason)[:1]:
            counts[found.meaning] += int(count)
    return [f"{where} {counted(count, noun)}, {meaning}" for meaning, count in counts.items()]


def explain_obstacle(s: Snapshot, cause: str, lead: str, short: str, advice: str = "{}") -> Explanation | None:
    """The first obstacle of that cause to any of the job's Pods. Its meaning follows `lead`; its fix fills `advice`."""
    for found in _obstacles(s):
        if found.cause == cause:
            return Explanation(f"{lead}: {found.meaning}.", [found.quote], advice.format(found.fix), short)
    return None


def _obstacles(s: Snapshot) -> Iterator[Reading]:
    if s.waiting:
        yield from (_in_context(s, s.waiting, reading_for_gang(s, found)) for found in _before_placement(s))
    for pod in s.pods if s.state == "Pending" else ():
        for event in failed_mounts(pod, events_in_order(s, pod)) if pod.node_name and pod.phase == "Pending" else ():
            yield _in_context(s, pod, _mount_failure(s, event))


def _before_placement(s: Snapshot) -> list[Reading]:
    said = scheduler_says(s)
    if own := ABOUT_THE_POD.read(s, said):
        return own[:1]
    # The scheduler looks at nodes only if nothing is wrong with the Pod, and its word is the fresher.
    if not on_nodes(s, said):
        for refusal in s.scale_ups.refusals:
            if own := ABOUT_THE_POD.read(s, refusal):
                return own[:1]
    refusals = s.scale_ups.refusals if s.untried and s.scale_ups.unexplained else []
    if not refusals or s.scale_ups.said(_SKIPPED_POOL) or s.evidence.now - s.waiting.created < _TIME_FOR_A_POOL:
        return []
    found = [one for refusal in refusals for one in ABOUT_A_NODE.read(s, refusal)]
    # The event leaves out the pools that NAP thought of making. A disk's zone holds for those as for any node.
    return found or [reading(s, sign, said) for sign, _ in ABOUT_A_NODE.matches(said) if sign is OTHER_ZONE]


def _mount_failure(s: Snapshot, event: Event) -> Reading:
    if fault := volume_fault(event.message):
        return reading(s, DEFINITE[fault], event.quote)
    return MOUNT_FAILURES.read(s, without_names(event.message) or event.reason, event.quote)[0]


def _in_context(s: Snapshot, pod: Pod, found: Reading) -> Reading:
    """The reading, or a fault in its place where waiting has not helped or cannot."""
    if found.cause == "volume-in-use" and s.expected > 1 and len(s.jobset.replicated_jobs) == 1:
        fix = "Give --mount a bucket or a ReadWriteMany claim, such as Filestore's, or use --num-nodes 1."
        return Reading("volume", f"its {s.expected} Pods all mount a claim that serves one at a time", fix, found.quote)
    if found.cause in _ONCE_OVERDUE and is_overdue(s, pod):
        return replace(found, cause=_ONCE_OVERDUE[found.cause], meaning=f"after over 10 minutes, {found.meaning}")
    return found
