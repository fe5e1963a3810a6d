"""Jobs that have ended, and containers that have."""

from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.pods import Exit, rank
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.stops import first_stop
from gkenap.diagnosis.wording import some
from gkenap.kube.fields import mappings_at, strings
from gkenap.kube.objects import Notice
from gkenap.kube.resources import describe_amount

_LAST_LINES = 5


@cause("Job", "fine", "nobody")
def succeeded(s: Snapshot) -> Explanation | None:
    """The job ran to the end."""
    return Explanation("It ran to the end.") if s.state == "Succeeded" else None


@cause("Job", "fault", "job owner")
def time_limit(s: Snapshot) -> Explanation | None:
    """The job ran for longer than its time limit."""
    if s.state != "Failed":
        return None
    failure = s.jobset.condition("Failed", "True")
    signs: list[Notice] = [
        *(job.condition("Failed", "True") for job in s.jobs),
        s.eviction,
        *(pod.notice for pod in s.pods),
    ]
    reasons = ("DeadlineExceeded", "DeactivatedDueToMaximumExecutionTimeExceeded")
    found = [sign.quote for sign in signs if sign.reason in reasons]
    # The JobSet does not say which of its rules ended it, so this counts only if no other rule could have.
    fatal = [
        rule for rule in mappings_at(s.jobset, "spec", "failurePolicy", "rules") if rule.get("action") == "FailJobSet"
    ]
    by_rule = {tuple(strings(rule, "onJobFailureReasons")) for rule in fatal} == {("DeadlineExceeded",)}
    if not found and not (by_rule and failure.reason == "FailJobSetFailurePolicyAction"):
        return None
    fix = "Submit it again with a longer --time-limit, or `none`. The clock includes the wait for nodes."
    return Explanation("It was stopped at its time limit.", [*found, failure.message], fix, "time limit reached")


@cause("Pod", "fault", "platform admin")
def node_rejected(s: Snapshot) -> Explanation | None:
    """The kubelet refused a Pod that was sent to it, as for an unhealthy GPU."""
    if not (stop := first_stop(s, "rejected")):
        return None
    node, who = stop.pod.node_name, rank(stop.pod)
    fix = f"Submit it again. If that node refuses it again, take the node out of use: `kubectl cordon {node}`."
    return Explanation(f"Node {node} refused to run {who}.", [stop.evidence], fix, f"{who} was refused by its node")


@cause("Pod", "fault", "job owner")
def evicted(s: Snapshot) -> Explanation | None:
    """The kubelet evicted a Pod, as for using too much disk."""
    if not (stop := first_stop(s, "evicted")):
        return None
    fix = "Use less of what the message names: write large files to a bucket or a claim with --mount."
    return Explanation(f"The kubelet evicted {rank(stop.pod)}.", [stop.evidence], fix, f"{rank(stop.pod)} was evicted")


@cause("Pod", "wait", "job owner")
def node_lost(s: Snapshot) -> Explanation | None:
    """A Pod's node is gone or unreachable, as when Spot capacity is taken back."""
    if not (stop := first_stop(s, "lost")):
        return None
    node, who = stop.pod.node_name, rank(stop.pod)
    fix = "A job from `gkenap job submit` restarts by itself. To avoid Spot losses, use on-demand capacity."
    return Explanation(f"Node {node} was taken from {who}.", [stop.evidence], fix, f"{who} lost its node")


@cause("Pod", "fault", "job owner")
def out_of_memory(s: Snapshot) -> Explanation | None:
    """The first container to fail ran out of memory."""
    if not s.exits or (first := s.exits[0]).reason != "OOMKilled":
        return None
    most = first.pod.memory_limit(first.container)
    limit = f", at its limit of {describe_amount('memory', most)}" if most else ""
    fix = "Raise --memory, or choose a larger --compute-type. Files in /dev/shm count as memory."
    short = f"{rank(first.pod)} ran out of memory"
    return Explanation(f"The container of {short}{limit}.", _exit_evidence(s, first), fix, short)


@cause("Pod", "fault", "job owner")
def rank_failed(s: Snapshot) -> Explanation | None:
    """A container exited with an error. The first rank to fail is named."""
    if not s.exits:
        return None
    first = s.exits[0]
    short = f"{rank(first.pod)} exited with {first.code}"
    logs = f"gkenap job logs {s.name}" if s.jobset else f"kubectl logs -n {s.namespace} {s.name} -c {first.container}"
    fix = f"Read its output: `{logs}`."
    if first.reason == "StartError":
        fix = "It never started, so it has no output. Check that the image has the program that the command names."
    return Explanation(f"The first to fail: {short}.", _exit_evidence(s, first), fix, short)


def _exit_evidence(s: Snapshot, first: Exit) -> list[str]:
    others = [end for end in s.exits if end.pod is not first.pod]
    tied = some(rank(end.pod) for end in others if end.time == first.time)
    later = some(f"{rank(end.pod)} ({end.code})" for end in others if end.time > first.time)
    return [
        f"Container {first.container} of Pod {first.pod.name}: {first.reason or 'ended'}, exit code {first.code}",
        f"In the same second, so the order is not certain: {tied}" if tied else "",
        f"Later: {later}" if later else "",
        *(f"| {line}" for line in first.output.strip().splitlines()[-_LAST_LINES:]),
    ]


# This module's rules, each outranking those after it.
RANKING = (succeeded, time_limit, node_rejected, evicted, node_lost, out_of_memory, rank_failed)
