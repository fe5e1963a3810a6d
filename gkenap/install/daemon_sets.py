"""The user's DaemonSets must leave jobs the room that the quotas promise, and bring a driver if GKE does not."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from gkenap import labels
from gkenap.diagnosis.pods import requests, required_terms
from gkenap.errors import Problem
from gkenap.install.objects import Item, Json, dig, each, pod_templates, strings
from gkenap.plan.addons import operator_owns_device_plugin
from gkenap.plan.build import Plan
from gkenap.quantities import parse_resources

# What the allowance for GKE's own DaemonSets has to spare.
_SPARE = {"cpu": 100, "memory": 256}
_SET_BY_GKE = ("kubernetes.io/os", labels.ARCH, "topology.kubernetes.io/", "cloud.google.com/")


def node_problems(plan: Plan, items: Sequence[Item]) -> Iterator[Problem]:
    daemon_sets = [item for item in items if item.key.type == ("apps", "DaemonSet") and not item.from_addon]
    if operator_owns_device_plugin(plan.config) and not any("driver-installer" in d.key.name for d in daemon_sets):
        yield Problem(
            "nvidia_gpu_operator.values.devicePlugin.enabled",
            "is true, which also ends GKE's driver installation, and nothing else here installs a driver",
            "add Google's nvidia-driver-installer DaemonSet to apply_manifests, or leave the plugin to GKE",
        )
    requested: Counter[str] = Counter()
    known = _labels_of_jobs_nodes(plan)
    for item in daemon_sets:
        for pod in pod_templates(item.body):
            if not _has_quantities(pod):
                yield Problem(item.origin, "a container's resources are not quantities", "write them as 500m or 1Gi")
            elif _meets_jobs(pod, known):
                requested.update(requests(pod))
    reserve = plan.profile.daemonset_reserve
    if any(requested[name] > reserve[name] + spare for name, spare in _SPARE.items()):
        yield Problem(
            "cluster_autoscaling.daemonset_reserve",
            f"is too small: your DaemonSets take {requested['cpu']}m CPU and {requested['memory']} MiB of a node, "
            "so a job that takes a whole machine would never fit",
            f"set it to {{cpu_millis: {requested['cpu']}, memory_mib: {requested['memory']}}}",
        )


def _has_quantities(pod: Json) -> bool:
    try:
        for container in [*each(pod, "spec", "initContainers"), *each(pod, "spec", "containers")]:
            for part in ("limits", "requests"):
                parse_resources(dig(container, "resources", part))
    except (ValueError, AttributeError):
        return False
    return True


def _labels_of_jobs_nodes(plan: Plan) -> dict[str, Collection[str]]:
    """The labels whose every value the plan knows."""
    accelerators = {machine.accelerator for machine in plan.machines}
    pools = {pool.name for pool in plan.pools}
    general = [each for each in plan.profile.all_machines.values() if plan.limits.allowance and not each.accelerator]
    return {
        labels.INSTANCE_TYPE: {machine.instance_type for machine in [*plan.machines, *general]},
        labels.ACCELERATOR: accelerators,
        labels.TPU_ACCELERATOR: accelerators,
        labels.COMPUTE_CLASS: {each.name for each in plan.classes},
        labels.NODE_POOL: pools,
        labels.POOL: pools,
    }


def _meets_jobs(pod: Json, known: Mapping[str, Collection[str]]) -> bool:
    """False if it picks nodes by a label of the user's own. `inspect` sees it if jobs' nodes have that after all."""

    def may_hold(test: Json) -> bool:
        key, operator = str(test.get("key")), test.get("operator")
        if operator == "In" and key in known:
            return any(value in known[key] for value in strings(test, "values"))
        return operator not in ("In", "Exists") or key in known or key.startswith(_SET_BY_GKE)

    selector = dig(pod, "spec", "nodeSelector")
    pairs = selector.items() if isinstance(selector, dict) else []
    selected = all(may_hold({"key": key, "operator": "In", "values": [value]}) for key, value in pairs)
    return selected and any(all(map(may_hold, each(term, "matchExpressions"))) for term in required_terms(pod) or [{}])
