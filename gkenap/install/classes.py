"""GKE ComputeClasses, from the planned classes."""

from gkenap import labels
from gkenap.catalog.machines import GPU, TPU
from gkenap.catalog.offers import ASAPD_ACCELERATOR, ASAPD_HUGE_PAGES, parse_reservation
from gkenap.install.objects import Json, new_object
from gkenap.plan.classes import PlannedClass, Rule
from gkenap.quantities import parse_duration


def compute_class(planned: PlannedClass, *, gke_runs_gpus: bool) -> Json:
    """`gke_runs_gpus` is false when the GPU operator brings the device plugin."""
    spec: Json = {
        "priorities": [_priority(planned, rule, gke_runs_gpus) for rule in planned.rules],
        # Off by default, even on a NAP cluster.
        "nodePoolAutoCreation": {"enabled": any(not rule.settings.node_pool for rule in planned.rules)},
        # The alternative gives an E2 node, which no accelerator job can use.
        "whenUnsatisfiable": "DoNotScaleUp",
        "activeMigration": {"optimizeRulePriority": planned.settings.active_migration},
    }
    if planned.settings.rdma:
        spec["nodePoolConfig"] = {"dra": {"networking": {"enabled": True}}}
    return new_object("cloud.google.com/v1", "ComputeClass", planned.name, spec=spec)


def rdma_claim_template(nics: int, namespace: str) -> Json:
    # An exact count, since Kueue refuses `allocationMode: All`.
    exactly = {"deviceClassName": labels.RDMA_DEVICE_CLASS, "allocationMode": "ExactCount", "count": nics}
    spec = {"spec": {"devices": {"requests": [{"name": "nics", "exactly": exactly}]}}}
    return new_object("resource.k8s.io/v1", "ResourceClaimTemplate", labels.rdma_claim(nics), namespace, spec=spec)


def _priority(planned: PlannedClass, rule: Rule, gke_runs_gpus: bool) -> Json:
    settings, machine = rule.settings, rule.machines[0]
    if settings.node_pool:
        return {"nodepools": [settings.node_pool]}
    priority: Json = {}
    if machine.device == TPU:
        priority["tpu"] = {
            "type": machine.accelerator,
            "count": machine.accelerator_count,
            "topology": planned.topology,
        }
    elif settings.machine_family:
        priority |= {"machineFamily": settings.machine_family, "minCores": settings.min_cores}
    else:
        priority["machineType"] = machine.instance_type
    if machine.device == GPU:
        driver = "default" if gke_runs_gpus else "autoinstall-disabled"
        priority["gpu"] = {"type": machine.accelerator, "count": machine.accelerator_count, "driverVersion": driver}
        priority["nodeLabels"] = None if gke_runs_gpus else {labels.NO_GKE_DEVICE_PLUGIN: "true"}
    if machine.accelerator == ASAPD_ACCELERATOR:
        priority["nodeSystemConfig"] = {"linuxNodeConfig": {"hugepageConfig": {"hugepage_size2m": ASAPD_HUGE_PAGES}}}
    storage = {
        "bootDiskType": settings.disk_type,
        "bootDiskSize": settings.disk_size_gb,
        # A reservation of a machine with bundled SSDs matches only when they are named.
        "localSSDCount": machine.local_ssds if settings.reservation and machine.local_ssds else None,
    }
    priority |= {
        "spot": None if rule.capacity == "flex-start" else rule.capacity == "spot",
        "flexStart": {"enabled": True} if rule.capacity == "flex-start" else None,
        "maxRunDurationSeconds": parse_duration(settings.max_run_duration) if settings.max_run_duration else None,
        "reservations": _reservations(settings.reservation, rule.zones) if settings.reservation else None,
        # GKE reports a class that has both a location and a specific reservation as invalid.
        "location": {"zones": rule.zones} if rule.zones and not settings.reservation else None,
        "placement": {"policyName": settings.placement_policy} if settings.placement_policy else None,
        "storage": _given(storage) or None,
        "acceleratorNetworkProfile": "auto" if planned.settings.rdma else None,
        "gpuDirect": "rdma" if planned.gke_installs_gib else None,
    }
    return _given(priority)


def _reservations(path: str, zones: list[str]) -> Json:
    reservation = parse_reservation(path)
    sub_block = {"name": reservation.sub_block} if reservation.sub_block else None
    block = _given({"name": reservation.block, "reservationSubBlock": sub_block}) if reservation.block else None
    specific = {
        "name": reservation.name,
        "project": reservation.project or None,
        "zones": zones or None,
        "reservationBlock": block,
    }
    return {"affinity": "Specific", "specific": [_given(specific)]}


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
