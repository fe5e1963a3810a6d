"""What the rules in manifests/team_rules.yaml know of a stack, as data."""

from collections.abc import Iterator

from gkenap.catalog.allocatable import allocatable_disk, scratch_gib, usable
from gkenap.catalog.gpudirect_pod import gpudirect_pod
from gkenap.catalog.machines import Machine
from gkenap.catalog.nic_claims import NicClaim, nic_claim
from gkenap.catalog.offers import parse_reservation
from gkenap.flavors import Flavor, flavors_of
from gkenap.flavors.sizing import shared_capacity
from gkenap.install.policy.recipes import recipe, taints_to_tolerate
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, text
from gkenap.plan.build import Plan
from gkenap.profile import Profile

_GKE = "cloud.google.com/"
RESERVATION_PROJECT = f"{_GKE}reservation-project"
_ZONES = [labels.ZONE, "topology.gke.io/zone"]
_USUAL_DISK_GIB = 100
# With a family alone, NAP makes at least its smallest machine.
_SMALL_MACHINE = {"cpu": 4, "memory": 16}

_LABELS_OF = {
    # These choose the machine, so each may have one value.
    "hardware": [
        *(labels.INSTANCE_TYPE, labels.MACHINE_FAMILY),
        *(labels.ACCELERATOR, labels.TPU_ACCELERATOR, labels.TPU_TOPOLOGY),
    ],
    "zone": _ZONES,
    "reservation": [labels.RESERVATION, RESERVATION_PROJECT],
    "anyNode": [
        *("kubernetes.io/os", labels.ARCH, "topology.kubernetes.io/region", labels.GPU_DRIVER),
        *("iam.gke.io/gke-metadata-server-enabled", labels.SPOT, labels.PROVISIONING),
    ],
    # For each value of these, NAP makes other nodes of the same type.
    "ownNode": [
        *(*_ZONES, labels.RESERVED, labels.LEASE, labels.PLACEMENT_GROUP, labels.PLACEMENT_POLICY),
        *(labels.FLEX_START, labels.MAX_RUN_DURATION, labels.QUEUED),
        *(f"{_GKE}reservation-{part}" for part in ("name", "project", "affinity", "blocks", "subblocks")),
        *(f"{_GKE}gke-{name}" for name in ("ephemeral-storage-local-ssd", "gvnic", "networking-dra-driver")),
    ],
    "anyTaint": [
        *(labels.ARCH, labels.SPOT, labels.PROVISIONING, labels.FLEX_START, labels.RESERVATION),
        *(labels.PLACEMENT_GROUP, labels.LEASE, "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"),
    ],
}
_CONTROLLERS_KEYS = (
    r"(^|\.)kueue\.x-k8s\.io/|/(consume-provisioning-request|provisioning-class-name)$"
    r"|^alpha\.jobset\.sigs\.k8s\.io/node-selector$"
)
_NODE_KEYS = r"(^|\.)(devices\.gke\.io|networking\.gke\.io|nri\.io|cdi\.k8s\.io|cni\.cncf\.io)/"
# A fact is worked out for all of a JobSet's templates at once, those with no flavor too.
NO_FLAVOR: Json = {
    **dict.fromkeys(("name", "kind", "topology", "sharedCapacity"), ""),
    **dict.fromkeys(("countsPods", "isQueued"), False),
    **{name: {} for name in ("hosts", "labels", "taints")},
    **{name: [] for name in ("pools", "zones", "levels", "sharedLabels")},
}


def stack_facts(plan: Plan) -> Json:
    """The policy's variables by name, but for the flavors."""
    profile = plan.profile
    flavors, is_charged = flavors_of(profile).values(), profile.queueing == "generated"
    machines = [machine for flavor in flavors if is_charged for machine in _hosts(flavor)]
    return {
        "isCharged": is_charged,
        "region": profile.cluster.region,
        "labelsOf": _LABELS_OF,
        "controllersKeys": _CONTROLLERS_KEYS,
        "nodeKeys": _NODE_KEYS,
        "hostPaths": list(labels.GIB_HOST_PATHS),
        "noFlavor": NO_FLAVOR,
        "machines": {machine.name: _room(machine, profile) for machine in machines},
        "smallFamilies": sorted({each.family for each in machines if not each.device and _is_small(each)}),
        "withAccelerators": [
            flavor.name for flavor in flavors if flavor.kind in ("pool", "class") and flavor.machine_types[0].device
        ],
        "reservations": [each for flavor in flavors for each in _reservations(flavor)],
        "gpuDirectPods": [_gpudirect(flavor) for flavor in flavors if flavor.gpudirect],
        # Those that the user's own queues come with are meant for jobs.
        "podPriorities": [
            text(each.body, "metadata", "name") for each in plan.kueue_config if each.body["kind"] == "PriorityClass"
        ],
    }


def flavor_facts(plan: Plan) -> list[Json]:
    """Each flavor of the generated queues. Of a user's own, nothing says which nodes they stand for."""
    flavors = flavors_of(plan.profile).values() if plan.profile.queueing == "generated" else ()
    return [_flavor(flavor, plan) for flavor in flavors]


def nic_claims(flavor: Flavor) -> list[NicClaim]:
    """The claims through which a flavor's Pods get its fast NICs."""
    return sorted({nic_claim(machine, flavor.rdma_nics) for machine in flavor.machine_types if flavor.rdma_nics})


def has_domains(flavor: Flavor) -> bool:
    """Whether NVLink joins its machines."""
    return any(machine.accelerator_facts.domain_nodes for machine in flavor.machine_types)


def _flavor(flavor: Flavor, plan: Plan) -> Json:
    spec, hosts = flavor.kueue_spec(), _hosts(flavor)
    taints = taints_to_tolerate(flavor)
    device, boot_disk = hosts[0].device if hosts else "", flavor.boot_disk_gib or _USUAL_DISK_GIB
    disks = [scratch_gib(machine, boot_disk) for machine in flavor.machine_types]
    shares_system_type = flavor.kind == "machine" and not device and plan.system_machine.name in flavor.machines
    return {
        "name": flavor.name,
        "kind": flavor.kind,
        "queue": flavor.queue,
        "device": device,
        "accelerators": sorted({machine.accelerator for machine in hosts} - {""}),
        "hosts": {machine.name: machine.instance_type for machine in hosts},
        "labels": mapping(spec, "nodeLabels"),
        "taints": taints,
        "hasTwin": labels.FLAVOR in taints,
        "pools": flavor.pools,
        "topology": flavor.topology,
        "zones": _zones(flavor, plan),
        "levels": flavor.topology_levels,
        "isQueued": flavor.queued,
        "countsPods": "pods" in flavor.quota,
        "disk": 1024.0 * min(disks, default=allocatable_disk(boot_disk) // 2**30),
        "sharedCapacity": _shared_capacity(flavor),
        "sharedLabels": _shared_labels(flavor, device),
        "sharesSystemType": shares_system_type,
        "claims": [claim.template for claim in nic_claims(flavor)],
        "hasDomains": has_domains(flavor),
        "recipe": recipe(flavor, shares_system_type=shares_system_type),
    }


def _hosts(flavor: Flavor) -> list[Machine]:
    return flavor.machine_types or [each for each in flavor.profile.all_machines.values() if flavor.offers(each)]


def _zones(flavor: Flavor, plan: Plan) -> list[str]:
    """Where its nodes may be; empty if that is anywhere in the region. A class's pools may be where NAP is not."""
    of_pools = [zone for pool in plan.pools if pool.name in flavor.pools for zone in pool.zones]
    return sorted({*flavor.possible_zones, *of_pools}) if flavor.possible_zones else []


def _room(machine: Machine, profile: Profile) -> dict[str, float]:
    room = usable(machine, profile.daemonset_reserve)
    return {"devices": float(machine.accelerator_count), "cpu": float(room["cpu"]), "memory": float(room["memory"])}


def _is_small(machine: Machine) -> bool:
    return all(machine.footprint[resource] <= most for resource, most in _SMALL_MACHINE.items())


def _shared_capacity(flavor: Flavor) -> str:
    """The one capacity type in which Pods may share a listed machine; empty if there is none."""
    if len(flavor.machines) != 1 or flavor.queued:
        return ""
    return shared_capacity(flavor.machine_types[0])


def _shared_labels(flavor: Flavor, device: str) -> list[str]:
    """Those of the labels that set nodes apart which a Pod may select although it takes only part of a machine."""
    has_one_zone = len(flavor.zones or flavor.profile.cluster.zones) == 1
    zones = _ZONES if has_one_zone or flavor.pools or flavor.kind == "general" else []
    # Members cannot make policies, so these are few.
    return zones + ([labels.PLACEMENT_POLICY] if flavor.kind == "machine" and not device else [])


def _reservations(flavor: Flavor) -> Iterator[Json]:
    own = flavor.profile.cluster.project
    for reservation in map(parse_reservation, flavor.reservations):
        projects = ["", own] if reservation.project in ("", own) else [reservation.project]
        yield {"name": reservation.name, "projects": projects, "flavor": flavor.name}


def _gpudirect(flavor: Flavor) -> Json:
    machine = flavor.machine_types[0]
    parts = gpudirect_pod(machine, flavor.profile.addons, flavor.sidecar_registry)
    # A webhook's round trip may drop a `false`, so each field has a list of the forms that it may take.
    forms = {key: [value] for key, value in parts.sidecar.items()}
    mounts = parts.sidecar["volumeMounts"]
    forms["volumeMounts"].append([{key: value for key, value in mount.items() if value} for mount in mounts])
    return {
        "flavor": flavor.name,
        "label": labels.COMPUTE_CLASS if flavor.kind == "class" else labels.NODE_POOL,
        "gpus": float(machine.accelerator_count),
        "name": parts.sidecar["name"],
        "sidecar": forms,
        "volumes": parts.volumes,
        "mounts": parts.mounts,
        "annotations": parts.annotations,
    }
