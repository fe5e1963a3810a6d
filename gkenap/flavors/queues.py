"""A team's queue as Kueue's scheduler sees it, whether the stack generated it or the user wrote it."""

from collections.abc import Iterable, Mapping

from gkenap.catalog.machines import HARDWARE_LABELS
from gkenap.catalog.versions import has_feature
from gkenap.flavors import Flavor, flavors_of
from gkenap.kube import labels
from gkenap.kube.assignment import FlavorAssigner
from gkenap.kube.fields import Json
from gkenap.kube.pods import Pod
from gkenap.kube.queues import Quota
from gkenap.kube.resources import Resources
from gkenap.kube.scheduling import Taint
from gkenap.kube.topology import TOPOLOGIES
from gkenap.profile import Profile, Queue

POOL_LABELS = (*HARDWARE_LABELS, labels.NODE_POOL, labels.POOL, labels.COMPUTE_CLASS, labels.SPOT, labels.FLEX_START)
"""The labels of a pool's nodes that its settings decide."""


def covered_resources(quotas: Iterable[Resources]) -> Resources:
    """A zero for each resource of a generated queue. It has one group, so a Pod gets all from the same flavor."""
    return Resources.most(quotas).scaled(0)


def flavor_spec(flavor: Flavor) -> Json:
    """The spec of a generated ResourceFlavor."""
    topology = next((name for name, levels in TOPOLOGIES.items() if list(levels) == flavor.topology_levels), "")
    if not topology:
        return flavor.kueue_spec()
    # GKE gives Pods these tolerations as it creates them, which is after Kueue has held the job to the nodes' taints.
    machine = flavor.machine_types[0]
    taints = [Taint(machine.device, "present")] if machine.device else []
    taints += [Taint(labels.ARCH, machine.arch)] if machine.arch != "amd64" else []
    tolerations = {"tolerations": [taint.toleration() for taint in taints]} if taints else {}
    return flavor.kueue_spec() | {"topologyName": topology} | tolerations


def lacks_nodes_for(quota: Quota, pod: Pod) -> bool:
    """Whether the flavor admits only on standing nodes, of which the Pod can use none."""
    tolerations = [*pod.tolerations, *quota.tolerations]
    return bool(quota.only_nodes) and not any(
        pod.may_run_on(nodes.labels, POOL_LABELS)
        and all(Taint(key, value).is_tolerated(tolerations) for key, value in nodes.taints.items())
        for nodes in quota.only_nodes
    )


def assigner_for(profile: Profile | None, quotas: Mapping[str, Quota], *, avoids_borrowing: bool) -> FlavorAssigner:
    """The assigner of a ClusterQueue, under the cluster's Kueue. Someone else's Kueue is taken to be a recent one."""
    version = profile.addons.get("kueue", "") if profile else ""
    return FlavorAssigner(quotas, has_feature("kueue", "tests_own_labels_only", version), avoids_borrowing)


def assigner_of(profile: Profile, queue: Queue) -> FlavorAssigner:
    """The assigner of one of the Profile's queues."""
    quotas = queue.quotas
    if profile.queueing == "generated":
        flavors, zeros = flavors_of(profile), covered_resources(quota.maximum for quota in quotas.values())
        quotas = {
            name: Quota(zeros + quota.guaranteed, zeros + quota.maximum).of_flavor(flavor_spec(flavors[name]))
            for name, quota in quotas.items()
        }
    return assigner_for(profile, quotas, avoids_borrowing=queue.avoids_borrowing)
