"""What a hand-written Pod must say to run on a flavor, for the rules and for their advice."""

from gkenap.catalog.allocatable import usable
from gkenap.flavors import Flavor
from gkenap.flavors.queues import flavor_spec
from gkenap.flavors.request import NodeRequest
from gkenap.kube import labels
from gkenap.kube.fields import mapping, mappings_at
from gkenap.kube.resources import TPU


def taints_to_tolerate(flavor: Flavor) -> dict[str, str]:
    """The taints whose tolerations neither GKE nor Kueue adds in time. GKE adds a class's, and a requested device's."""
    spec = flavor_spec(flavor)
    taints = {each["key"]: each["value"] for each in mappings_at(spec, "nodeTaints")}
    if flavor.kind == "pool":
        taints |= flavor.own_taints()
        if (arch := flavor.machine_types[0].arch) != "amd64" and not flavor.topology_levels:
            taints[labels.ARCH] = arch
    # Kueue holds the template to the nodes' taints before there is a Pod.
    if flavor.queued and flavor.topology_levels:
        taints[labels.QUEUED] = "true"
    return taints


def recipe(flavor: Flavor, *, shares_system_type: bool) -> str:
    """All that a Pod in the flavor's queue writes to run there."""
    if flavor.kind == "general":
        return (
            f"request no accelerators and select no machine, or by {labels.INSTANCE_TYPE} a general one "
            "that has no queue of its own"
        )
    machine = flavor.machine_types[0]
    taints = taints_to_tolerate(flavor)
    taints |= {labels.ARCH: machine.arch} if machine.arch != "amd64" else {}
    taints |= {labels.QUEUED: "true"} if flavor.queued else {}
    if machine.device:
        request = f"request {machine.accelerator_count} {machine.device}"
    else:
        least = min(usable(each, flavor.profile.daemonset_reserve)["cpu"] for each in flavor.machine_types)
        most = max(usable(each, flavor.profile.daemonset_reserve)["cpu"] for each in flavor.machine_types)
        request = f"request no accelerators and cpu {most // 100 + 1}m to {least}m"
    steps = [
        request,
        f"select {_pairs(_selector(flavor))}",
        *([f"tolerate {_pairs(taints)}"] if taints else []),
        *([f"require the node affinity {labels.NODE_POOL} NotIn [{labels.SYSTEM_POOL}]"] if shares_system_type else []),
        *(["give each Job a Pod for each host of the slice"] if machine.device == TPU else []),
    ]
    return ", ".join(steps)


def _selector(flavor: Flavor) -> dict[str, str]:
    machine = flavor.machine_types[0]
    if flavor.kind == "class":
        return flavor.node_selector(NodeRequest(machine))
    selector = mapping(flavor.kueue_spec(), "nodeLabels") | (machine.type_labels if flavor.kind == "machine" else {})
    slice_labels = machine.accelerator_label | {labels.TPU_TOPOLOGY: flavor.topology or "TOPOLOGY"}
    return selector | (slice_labels if machine.device == TPU else {})


def _pairs(marks: dict[str, str]) -> str:
    return " and ".join(f"{key}={value}" for key, value in marks.items())
