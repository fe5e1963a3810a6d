"""Checks that the user's DaemonSets leave jobs the room that the quotas promise."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gkenap.errors import Problem
from gkenap.install.items import Item
from gkenap.kube import labels
from gkenap.kube.fields import dig, mappings_at
from gkenap.kube.kinds import DAEMON_SET
from gkenap.kube.pods import Pod, pod_templates
from gkenap.kube.resources import Resources
from gkenap.kube.scheduling import Requirement
from gkenap.plan.build import Plan

# What the allowance for GKE's own DaemonSets has to spare.
_SPARE = Resources(cpu=100, memory=256)
_SET_BY_GKE = ("kubernetes.io/os", labels.ARCH, "topology.kubernetes.io/", "cloud.google.com/")


def daemon_set_problems(plan: Plan, items: Sequence[Item]) -> Iterator[Problem]:
    """What is wrong with the DaemonSets among the items."""
    requested = _SPARE.scaled(0)
    known = _labels_of_jobs_nodes(plan)
    for item in (item for item in items if item.key.type == DAEMON_SET):
        for pod in pod_templates(item.body):
            if not _has_quantities(pod):
                yield Problem(item.origin, "a container's resources are not quantities", "write them as 500m or 1Gi")
            elif _runs_beside_jobs(pod, known):
                requested += pod.requests.only(_SPARE)
    if not requested.fits_in(_SPARE + plan.profile.daemonset_reserve):
        yield Problem(
            "cluster_autoscaling.daemonset_reserve",
            f"is too small: your DaemonSets take {requested['cpu']}m CPU and {requested['memory']} MiB of a node, "
            "so a job that takes a whole machine would never fit",
            f"set it to {{cpu_millis: {requested['cpu']}, memory_mib: {requested['memory']}}}",
        )


def _has_quantities(pod: Pod) -> bool:
    try:
        for container in [*mappings_at(pod, "spec", "initContainers"), *mappings_at(pod, "spec", "containers")]:
            for part in ("limits", "requests"):
                Resources.parse(dig(container, "resources", part))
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


def _runs_beside_jobs(pod: Pod, known: Mapping[str, Collection[str]]) -> bool:
    """Whether some node of a job may pass the Pod's tests. A label of the user's own is taken to be on none."""

    def may_pass(test: Requirement) -> bool:
        if test.key in known:
            return any(map(test.passes, [*known[test.key], None])) or test.operator == "Exists"
        return test.operator not in ("In", "Exists") or test.key.startswith(_SET_BY_GKE)

    return any(all(map(may_pass, term)) for term in pod.node_terms)
