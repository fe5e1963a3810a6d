"""Pods that wait because their ComputeClass cannot give them a node."""

from gkenap.catalog.versions import first_with, has_feature
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.class_health import all_spoilt, health_fix, health_problems, is_fixed, priorities
from gkenap.diagnosis.pools import confined, read_taints
from gkenap.diagnosis.scale_ups import failure_of, said_for
from gkenap.diagnosis.settings import settings_of
from gkenap.diagnosis.sizing import machines_for_rule
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, mapping, mappings_at, strings, text
from gkenap.kube.pods import Pod
from gkenap.kube.resources import GPU
from gkenap.kube.scheduling import Taint

# These are GKE's own, and have no object.
BUILT_IN = ("Balanced", "Scale-Out", "Performance", "Accelerator", "autopilot", "autopilot-spot")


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
    said = said_for(s, "class-missing")
    if not said and not s.evidence.lacks("ComputeClass", s.class_name):
        return None
    others = some(other.name for other in s.evidence.all("ComputeClass"))
    fix = f"Choose one that exists with --compute-class, or have {s.class_name} added to `compute_classes`."
    return Explanation(
        f"ComputeClass {s.class_name} does not exist.", [*said, f"There are: {others}" if others else ""], fix
    )


@cause("ComputeClass", "fault", "platform admin")
def class_pool_unmarked(s: Snapshot) -> Explanation | None:
    """Every node pool of the class lacks the class's label or taint."""
    names = confined(s) if s.untried and s.compute_class and labels.NODE_POOL not in s.selector else []
    lacking = {name: _missing_marks(s, s.evidence.pool(name)) for name in names}
    if not lacking or not all(lacking.values()):
        return None
    name, missing = next(iter(lacking.items()))
    update = f"gcloud container node-pools update {name} --cluster={' '.join(s.evidence.gcloud_target)}"
    commands = " and ".join(f"`{update} {flag}`" for flag in missing.values())
    summary = f"Node pool {name} lacks the {' and the '.join(missing)} {labels.COMPUTE_CLASS}={s.class_name}."
    return Explanation(summary, fix=f"Run {commands}. Each flag replaces the pool's list, so repeat any that it has.")


def _missing_marks(s: Snapshot, pool: Json) -> dict[str, str]:
    """The gcloud flag for each of the class's marks that the pool is known to lack."""
    mark, missing = f"{labels.COMPUTE_CLASS}={s.class_name}", {}
    if pool and pool not in _own_pools(s):
        missing["label"] = f"--node-labels={mark}"
    if pool and Taint(labels.COMPUTE_CLASS, s.class_name) not in read_taints(mappings_at(pool, "config", "taints")):
        missing["taint"] = f"--node-taints={mark}:NoSchedule"
    return missing


@cause("ComputeClass", "fault", "platform admin")
def class_auto_creation_off(s: Snapshot) -> Explanation | None:
    """The class may not create node pools, and has none of its own."""
    if not s.untried or not s.compute_class or _creates_pools(s) or is_fixed(s.compute_class):
        return None
    if any(strings(rule, "nodepools") for rule in priorities(s.compute_class)) or _own_pools(s):
        return None
    reported = [one.quote for one in health_problems(s.compute_class) if one.reason.startswith("NapDisabled")]
    reported += said_for(s, "class-auto-creation-off")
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
    if not (s.untried and _creates_pools(s) and s.evidence.nap is False) or has_feature(
        "gke", "class_without_nap", version
    ):
        return None
    needed = first_with("gke", "class_without_nap")
    summary = f"NAP is off, and before GKE {needed} a class cannot create node pools without it."
    fix = "Set `cluster_autoscaling.enabled: true` and run `pulumi up`, or upgrade the cluster."
    return Explanation(summary, [f"The cluster runs {version}"], fix)


@cause("ComputeClass", "fault", "platform admin")
def class_unhealthy(s: Snapshot) -> Explanation | None:
    """GKE reports the class as misconfigured, in a way that leaves it no priority to use. Its reasons are shown."""
    # A failure with a reason of its own shows that the autoscaler does use the class.
    if not s.stuck or not all_spoilt(s.compute_class) or not failure_of(s).is_vague:
        return None
    lines = [*(problem.quote for problem in health_problems(s.compute_class)), *s.scale_ups.failures]
    summary = f"GKE reports ComputeClass {s.class_name} as unhealthy, and can use none of its priorities."
    return Explanation(summary, lines, health_fix(s.evidence, s.compute_class))


@cause("ComputeClass", "fault", "job owner")
def class_without_gpus(s: Snapshot) -> Explanation | None:
    """The Pod requests GPUs, and no priority of its class has any."""
    rules = priorities(s.compute_class)
    if not s.untried or not rules or not s.requests.get(GPU):
        return None
    for rule in rules:
        machines = machines_for_rule(s.evidence, rule)
        if mapping(rule, "gpu") or not machines or any(machine.device == GPU for machine in machines):
            return None
    fix = f"Choose a class with GPUs with --compute-class, or have a GPU machine put in {settings_of(s).priorities}."
    return Explanation(f"It requests GPUs, and no priority of {s.class_name} has any.", fix=fix)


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
