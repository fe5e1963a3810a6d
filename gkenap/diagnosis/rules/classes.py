"""Pods that wait because their ComputeClass cannot give them a node."""

from collections.abc import Iterator

from gkenap.catalog.versions import first_with, has_feature
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.pools import read_taints
from gkenap.diagnosis.sizing import machines_for_rule
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, mapping, mappings_at, strings, text
from gkenap.kube.objects import Condition, KubeObject
from gkenap.kube.pods import Pod
from gkenap.kube.resources import GPU
from gkenap.kube.scheduling import Taint

# These are GKE's own, and have no object.
BUILT_IN = ("Balanced", "Scale-Out", "Performance", "Accelerator", "autopilot", "autopilot-spot")
_MISCONFIGURED = ("CrdMisconfigured", "RuleMisconfigured", "NodepoolMisconfigured")
_FIXES = {
    "NodePoolNotExist": "Create the node pool, or take it out of the priorities.",
    "Reservation": "Check the reservation's name, zone, machine type and sharing. Zones go under `specific` only.",
    "Machine": "Name a machine type that exists in the cluster's zones.",
    "Location": "Add the zone to `cluster.zones`, or take it out of the class.",
    "Taint": f"Give the node pool the label and the NoSchedule taint {labels.COMPUTE_CLASS}.",
    "Nap": "Set `nodePoolAutoCreation.enabled: true` in the class, or give it a node pool.",
}


def priorities(compute_class: KubeObject) -> list[Json]:
    """The rules of a ComputeClass, in their order."""
    return mappings_at(compute_class, "spec", "priorities")


def priority_conditions(compute_class: KubeObject) -> Iterator[tuple[str, Condition]]:
    """Each condition that holds, with its priority's index."""
    for status in mappings_at(compute_class, "status", "priorityStatuses"):
        for one in map(Condition, mappings_at(status, "conditions")):
            if one.status == "True":
                yield text(status, "identifier"), one


def health_problems(compute_class: KubeObject) -> list[Condition]:
    """The conditions that show a class to be unhealthy. Messages differ between versions, so none is read."""
    found = [one for kind in _MISCONFIGURED if (one := compute_class.condition(kind, "True"))]
    found += [one for _, one in priority_conditions(compute_class) if one.type in _MISCONFIGURED]
    unhealthy = compute_class.condition("Health", "False")
    return found or ([unhealthy] if unhealthy else [])


def health_fix(evidence: Evidence, compute_class: KubeObject) -> str:
    """The advice for an unhealthy class, by the reasons that GKE gives."""
    said = " ".join(problem.quote for problem in health_problems(compute_class)).lower()
    if "gpu" in said and not has_feature("gke", "class_gpu_fix", evidence.version):
        needed = first_with("gke", "class_gpu_fix")
        return f"Upgrade the cluster to {needed} or later, which mends faults in the GPU fields."
    reasons = " ".join(problem.reason for problem in health_problems(compute_class)).lower()
    known = (fix for source in (reasons, said) for sign, fix in _FIXES.items() if sign.lower() in source)
    return next(known, f"Correct what the message names: `kubectl describe computeclass {compute_class.name}`.")


def _creates_pools(s: Snapshot) -> bool:
    return dig(s.compute_class, "spec", "nodePoolAutoCreation", "enabled") is True


def _own_pools(s: Snapshot) -> list[Json]:
    pools = mappings_at(s.evidence.cluster, "nodePools")
    return [pool for pool in pools if text(pool, "config", "labels", labels.COMPUTE_CLASS) == s.class_name]


def unselected_class(pod: Pod) -> str:
    """A class that the Pod tolerates, prefers or is labelled with, but does not select."""
    if not pod or labels.COMPUTE_CLASS in pod.selector:
        return ""
    preferred = mappings_at(pod, "spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution")
    hints = pod.tolerations + [
        test for term in preferred for test in mappings_at(term, "preference", "matchExpressions")
    ]
    names = [
        text(hint, "value") or some(strings(hint, "values"))
        for hint in hints
        if hint.get("key") == labels.COMPUTE_CLASS
    ]
    return next(filter(None, names), pod.label(labels.COMPUTE_CLASS))


@cause("ComputeClass", "fault", "platform admin")
def class_unsupported(s: Snapshot) -> Explanation | None:
    """The cluster is too old for ComputeClasses."""
    version = s.evidence.version
    if not s.stuck or not s.class_name or has_feature("gke", "compute_class", version):
        return None
    needed = first_with("gke", "compute_class")
    fix = f"Upgrade it: `gcloud container clusters upgrade {' '.join(s.evidence.gcloud_target)} --master`."
    return Explanation(f"ComputeClasses need GKE {needed}, and the cluster runs {version}.", fix=fix)


@cause("ComputeClass", "fault", "job owner")
def class_missing(s: Snapshot) -> Explanation | None:
    """The class that the Pod selects does not exist."""
    if not s.stuck or not s.class_name or s.compute_class or s.class_name in BUILT_IN:
        return None
    said = s.scale_ups.said(r"nap\.ccc\.not\.found")
    if not said and not s.evidence.lacks("ComputeClass", s.class_name):
        return None
    others = some(other.name for other in s.evidence.all("ComputeClass"))
    fix = f"Select one that exists, or have {s.class_name} added to `compute_classes`."
    return Explanation(
        f"ComputeClass {s.class_name} does not exist.", [*said, f"There are: {others}" if others else ""], fix
    )


@cause("ComputeClass", "fault", "platform admin")
def class_pool_unmarked(s: Snapshot) -> Explanation | None:
    """A node pool of the class lacks the class's label or taint."""
    named = [name for rule in priorities(s.compute_class) for name in strings(rule, "nodepools")] if s.stuck else []
    for pool in filter(None, map(s.evidence.pool, named)):
        config, mark = mapping(pool, "config"), f"{labels.COMPUTE_CLASS}={s.class_name}"
        missing = {}
        if pool not in _own_pools(s):
            missing["label"] = f"--node-labels={mark}"
        if Taint(labels.COMPUTE_CLASS, s.class_name) not in read_taints(mappings_at(config, "taints")):
            missing["taint"] = f"--node-taints={mark}:NoSchedule"
        if missing:
            cluster = "--cluster=" + " ".join(s.evidence.gcloud_target)
            update = f"gcloud container node-pools update {text(pool, 'name')} {cluster}"
            commands = " and ".join(f"`{update} {flag}`" for flag in missing.values())
            summary = f"Node pool {text(pool, 'name')} lacks the {' and the '.join(missing)} {mark}."
            return Explanation(
                summary, fix=f"Run {commands}. Each flag replaces the pool's list, so repeat any that it has."
            )
    return None


@cause("ComputeClass", "fault", "platform admin")
def class_auto_creation_off(s: Snapshot) -> Explanation | None:
    """The class may not create node pools, and has none of its own."""
    if not s.stuck or not s.compute_class or _creates_pools(s):
        return None
    if any(strings(rule, "nodepools") for rule in priorities(s.compute_class)) or _own_pools(s):
        return None
    reported = [one.quote for one in health_problems(s.compute_class) if one.reason.startswith("NapDisabled")]
    reported += s.scale_ups.said(r"ccc\.autoprovisioning\.disabled")
    # Without the list of pools, only the autoscaler can tell that none of them would do.
    if not (reported or s.evidence.cluster or s.scale_ups.unexplained):
        return None
    patch = """--type=merge -p '{"spec":{"nodePoolAutoCreation":{"enabled":true}}}'"""
    evidence = ["spec.nodePoolAutoCreation.enabled is not true; it is off by default, even with NAP on", *reported]
    summary = f"ComputeClass {s.class_name} may not create node pools, and has none that can take it."
    return Explanation(summary, evidence, f"Run `kubectl patch computeclass {s.class_name} {patch}`.")


@cause("ComputeClass", "fault", "platform admin")
def class_needs_nap(s: Snapshot) -> Explanation | None:
    """On this GKE version a class creates pools only with NAP on."""
    version = s.evidence.version
    if not (s.stuck and _creates_pools(s) and s.evidence.nap is False) or has_feature(
        "gke", "class_without_nap", version
    ):
        return None
    needed = first_with("gke", "class_without_nap")
    summary = f"NAP is off, and before GKE {needed} a class cannot create node pools without it."
    fix = "Set `cluster_autoscaling.enabled: true` and run `pulumi up`, or upgrade the cluster."
    return Explanation(summary, [f"The cluster runs {version}"], fix)


@cause("ComputeClass", "fault", "platform admin")
def class_unhealthy(s: Snapshot) -> Explanation | None:
    """GKE reports the class as misconfigured. Its reasons are shown."""
    if not s.stuck or not (problems := health_problems(s.compute_class)):
        return None
    summary = f"GKE reports ComputeClass {s.class_name} as unhealthy."
    return Explanation(
        summary,
        [*(problem.quote for problem in problems), *s.scale_ups.failures],
        health_fix(s.evidence, s.compute_class),
    )


@cause("ComputeClass", "fault", "job owner")
def class_without_gpus(s: Snapshot) -> Explanation | None:
    """The Pod requests GPUs, and no priority of its class has any."""
    rules = priorities(s.compute_class)
    if not s.stuck or not rules or not s.requests.get(GPU):
        return None
    for rule in rules:
        machines = machines_for_rule(s.evidence, rule)
        if mapping(rule, "gpu") or not machines or any(machine.device == GPU for machine in machines):
            return None
    fix = "Select a class with GPUs, or give a priority a GPU machine type, or a `gpu` block with a type and a count."
    return Explanation(f"It requests {s.requests[GPU]} {GPU}, and no priority of {s.class_name} has GPUs.", fix=fix)


# This module's rules, each outranking those after it.
RANKING = (
    class_unsupported,
    class_missing,
    class_pool_unmarked,
    class_auto_creation_off,
    class_needs_nap,
    class_unhealthy,
    class_without_gpus,
)
