"""What `doctor` looks for in the workstation and the cluster, with no job at hand."""

from collections import defaultdict
from collections.abc import Iterator

from gkenap.cluster.kubeconfig import AUTH_PLUGIN
from gkenap.diagnosis import pods as pod_facts
from gkenap.diagnosis.autoscaler import groups_in_backoff, published_status
from gkenap.diagnosis.cause import Found, cause
from gkenap.diagnosis.fields import amounts, condition, created, label, name_of, namespace_of, owner, quote, some
from gkenap.diagnosis.nodes import SETUP_TIME, lacks_driver, unready
from gkenap.diagnosis.rules.classes import health_fix, health_problems
from gkenap.diagnosis.rules.compute import running_operations
from gkenap.diagnosis.rules.drift import RESTORE
from gkenap.diagnosis.rules.kueue import holds_quota, inactive_fix, job_of
from gkenap.diagnosis.rules.startup import driver_fix
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, number, strings, text, when
from gkenap.kube.resources import GPU, TPU

TOOLS = {
    AUTH_PLUGIN: "to log in to a GKE cluster",
    "gcloud": "to renew your login",
    "kubectl": "for the commands that the fixes give",
    "pulumi": "for --stack, and to change the cluster",
}
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@cause("Login", "fault", "you", "The cluster cannot be reached with your credentials. The plugin's error is shown.")
def login_failed(s: Snapshot) -> Found | None:
    if not (error := text(s.evidence.probes, "login")):
        return None
    return Found("The cluster cannot be reached as you.", [error], "Do as the message says, and run this again.")


@cause("Tools", "note", "you", "A program that some commands need is not on PATH.")
def tool_missing(s: Snapshot) -> Found | None:
    if not (missing := strings(s.evidence.probes, "missing_tools")):
        return None
    return Found(f"Not on PATH: {some(missing)}.", [f"{tool} is needed {TOOLS.get(tool)}" for tool in missing])


@cause("Queues", "fault", "platform admin", "A queue in the Profile is not in the cluster.")
def queues_missing(s: Snapshot) -> Found | None:
    evidence, missing = s.evidence, []
    for team in evidence.profile.teams.values() if evidence.profile else ():
        for queue in team.queues:
            if evidence.lacks("ClusterQueue", queue.cluster_queue):
                missing.append(f"ClusterQueue {queue.cluster_queue}")
            if evidence.lacks("LocalQueue", queue.name, team.namespace):
                missing.append(f"LocalQueue {team.namespace}/{queue.name}")
    return Found(f"Missing: {some(missing)}.", fix=RESTORE) if missing else None


@cause("Queues", "fault", "platform admin", "A ClusterQueue is being deleted, and jobs hold it. They are named.")
def queues_terminating(s: Snapshot) -> Found | None:
    going = [name_of(queue) for queue in s.evidence.all("ClusterQueue") if dig(queue, "metadata", "deletionTimestamp")]
    if not going:
        return None
    lines = []
    for name in going:
        admitted = filter(holds_quota, s.evidence.all("Workload"))
        jobs = [job_of(one) for one in admitted if text(one, "status", "admission", "clusterQueue") == name]
        lines.append(f"{name} is held by {some(jobs, 20)}" if jobs else f"No job in the evidence holds {name}")
    fix = "Let those jobs end, or `gkenap job cancel` them. Keep Kueue running, as only it can release a queue."
    return Found(f"The deletion of ClusterQueue {some(going)} is waiting.", lines, fix)


@cause("Queues", "fault", "platform admin", "A queue admits nothing.")
def queues_inactive(s: Snapshot) -> Found | None:
    # A LocalQueue is also inactive whenever its ClusterQueue is.
    stopped = [queue for queue in s.evidence.all("LocalQueue") if text(queue, "spec", "stopPolicy").startswith("Hold")]
    inactive = [
        (queue, state)
        for queue in s.evidence.all("ClusterQueue") + stopped
        if (state := condition(queue, "Active", "False")) and not dig(queue, "metadata", "deletionTimestamp")
    ]
    if not inactive:
        return None
    lines = [f"{text(queue, 'kind')} {name_of(queue)}: {quote(state)}" for queue, state in inactive]
    return Found(
        f"Not admitting jobs: {some(name_of(queue) for queue, _ in inactive)}.", lines, inactive_fix(inactive[0][0])
    )


@cause(
    "Classes", "fault", "platform admin", "A ComputeClass is unhealthy, or is in the Profile and not in the cluster."
)
def classes_broken(s: Snapshot) -> Found | None:
    evidence = s.evidence
    planned = (
        [name for name, one in evidence.profile.flavors.items() if one.kind == "class"] if evidence.profile else []
    )
    lines = [f"{name} does not exist" for name in planned if evidence.lacks("ComputeClass", name)]
    unhealthy = list(filter(health_problems, evidence.all("ComputeClass")))
    fix = health_fix(evidence, unhealthy[0]) if unhealthy else RESTORE
    lines += [f"{name_of(one)}: {quote(problem)}" for one in unhealthy for problem in health_problems(one)]
    return Found("Not every ComputeClass can supply nodes.", lines, fix) if lines else None


@cause("Limits", "fault", "platform admin", "The live NAP limits are not the planned ones that the quotas come from.")
def limits_drift(s: Snapshot) -> Found | None:
    evidence, profile = s.evidence, s.evidence.profile
    if not profile or not evidence.cluster or not profile.cluster.nap:
        return None
    if not evidence.nap:
        return Found("NAP is off, and the quotas count on it.", fix=RESTORE)
    pairs = {
        name: (evidence.limits.get(name, 0), profile.limits.get(name, 0)) for name in evidence.limits | profile.limits
    }
    lines = [f"{name}: {live} live, {planned} planned" for name, (live, planned) in pairs.items() if live != planned]
    if not lines:
        return None
    lower = any(live < planned for live, planned in pairs.values())
    effect = "Kueue can admit jobs that will get no nodes" if lower else "the cluster can cost more than was planned"
    fix = "Run `pulumi up --refresh` to restore them, or put the new limits in the stack config first."
    return Found(f"The live limits differ from the plan, so {effect}.", lines, fix)


@cause(
    "Autoscaler", "fault", "platform admin", "The autoscaler reports the cluster as unhealthy, and stops scaling it."
)
def autoscaler_unhealthy(s: Snapshot) -> Found | None:
    health = dig(published_status(s.evidence), "clusterWide", "health")
    if text(health, "status") != "Unhealthy":
        return None
    ready, total = (number(health, "nodeCounts", "registered", count) for count in ("ready", "total"))
    fix = "Repair or delete the nodes that are not ready: `kubectl get nodes`."
    return Found("The autoscaler has stopped, as too many nodes are unready.", [f"{ready} of {total} are ready"], fix)


@cause("Autoscaler", "note", "nobody", "A node pool is in backoff, or an operation on the cluster is running.")
def autoscaler_delayed(s: Snapshot) -> Found | None:
    lines = [f"{name} is in backoff: {why}" for name, why in groups_in_backoff(s.evidence).items()]
    lines += [f"{text(one, 'operationType')} is running: {text(one, 'name')}" for one in running_operations(s)]
    return Found("New nodes may be slow to come.", lines) if lines else None


@cause("Nodes", "fault", "platform admin", "A node has been unreachable or not ready for over 10 minutes.")
def nodes_not_ready(s: Snapshot) -> Found | None:
    lines = [
        f"{name_of(node)}, for {s.ago(since)}: {quote(state)}"
        for node in s.evidence.all("Node")
        if (state := unready(node)) and s.evidence.now - (since := when(state, "lastTransitionTime")) >= SETUP_TIME
    ]
    fix = "If auto-repair does not replace them, see why with `kubectl describe node NAME`, and delete their VMs."
    return Found("Nodes are not ready, and still count against the limits.", lines, fix) if lines else None


@cause("Nodes", "fault", "platform admin", "A GPU node has offered no GPUs for over 10 minutes.")
def nodes_without_driver(s: Snapshot) -> Found | None:
    old = (node for node in s.evidence.all("Node") if s.evidence.now - created(node) >= SETUP_TIME)
    if not (nodes := list(filter(lacks_driver, old))):
        return None
    return Found(f"No working GPU driver on {some(map(name_of, nodes))}.", fix=driver_fix(nodes[0]))


@cause(
    "Nodes", "fault", "platform admin", "A node runs no job, and a Pod keeps it from scaling down. The Pod is named."
)
def nodes_held_idle(s: Snapshot) -> Found | None:
    lines = [
        f"{name_of(node)} is held by {namespace_of(pod)}/{name_of(pod)}, which {why}"
        for node, pods in _idle_nodes(s)
        for pod in pods
        if (why := _immovable(pod))
    ]
    fix = f'Move each Pod to the `{labels.SYSTEM_POOL}` pool, delete it, or annotate it `{_SAFE_TO_EVICT}: "true"`.'
    return Found("Idle nodes cannot scale down, and are still billed.", lines, fix) if lines else None


@cause("Nodes", "note", "nobody", "A node runs no job, and nothing in the evidence holds it.")
def nodes_idle(s: Snapshot) -> Found | None:
    lines = [
        f"{name_of(node)} runs {some(f'{namespace_of(pod)}/{name_of(pod)}' for pod in pods) or 'only DaemonSets'}"
        for node, pods in _idle_nodes(s)
        if not any(map(_immovable, pods))
    ]
    return Found("The autoscaler should remove these idle nodes within about 10 minutes.", lines) if lines else None


def _idle_nodes(s: Snapshot) -> Iterator[tuple[Json, list[Json]]]:
    """Nodes that could go, and that run no job and are under half used, with their Pods."""
    by_node = defaultdict(list)
    for pod in filter(pod_facts.is_live, s.evidence.all("Pod")):
        if owner(pod).get("kind") not in ("DaemonSet", "Node"):
            by_node[pod_facts.node_of(pod)].append(pod)
    for node in s.evidence.all("Node") if "Pod" in s.evidence.searched else ():
        pool = label(node, labels.NODE_POOL)
        scaling, pods = dig(s.evidence.pool(pool), "autoscaling"), by_node[name_of(node)]
        floor = number(scaling, "minNodeCount") or number(scaling, "totalMinNodeCount")
        may_go = pool.startswith("nap-") or (dig(scaling, "enabled") and not floor and pool != labels.SYSTEM_POOL)
        if not may_go or unready(node) or any(owner(pod).get("kind") == "Job" for pod in pods):
            continue
        room, asked = amounts(node, "status", "allocatable"), [pod_facts.requests(pod) for pod in pods]
        # On an accelerator node the autoscaler looks at the accelerators alone.
        measured = [name for name in (GPU, TPU) if room.get(name)]
        busy = any(one.get(name) for one in asked for name in measured) or (
            not measured
            and any(2 * sum(one.get(name, 0) for one in asked) >= room.get(name, 0) for name in ("cpu", "memory"))
        )
        if not busy:
            yield node, pods


def _immovable(pod: Json) -> str:
    """Why the autoscaler will not evict it."""
    mark = text(pod, "metadata", "annotations", _SAFE_TO_EVICT)
    if mark:
        return "is marked safe-to-evict: false" if mark == "false" else ""
    if not owner(pod):
        return "has no controller to make it again"
    return "is a system Pod" if namespace_of(pod) == "kube-system" else ""
