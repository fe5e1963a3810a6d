"""ComputeClasses: the pools that each priority stands for, and the class's health."""

from dataclasses import replace

from sandbox import labels as gke
from sandbox import machines
from sandbox.api import Json, condition, dig
from sandbox.fit import taint, tolerates
from sandbox.machines import Machine
from sandbox.placement import buildable, missing_zones
from sandbox.pools import Cluster, Pool, reservation_labels, shutdown_seconds
from sandbox.refusal import Refusal
from sandbox.steering import separation


def pools_for(spec: Json, wish: dict[str, str], compute_class: Json, cluster: Cluster) -> list[Pool]:
    """In the order of the class's priorities."""
    name = wish[gke.COMPUTE_CLASS]
    if not compute_class:
        raise Refusal("nap.ccc.not.found", name)
    rules = list(enumerate(dig(compute_class, "spec.priorities", ())))
    rules.sort(key=lambda numbered: -numbered[1].get("priorityScore", 0))
    if tolerates(spec, taint(gke.FLEX_START, "true"), by_name=True):
        rules = [(index, rule) for index, rule in rules if dig(rule, "flexStart.enabled")]
    if dig(compute_class, "spec.whenUnsatisfiable") == "ScaleUpAnyway":
        rules.append((-1, {}))
    pools: list[Pool] = []
    refusal = Refusal(
        "nap.ccc.pod.incompatible" if _creates(compute_class) else "nap.ccc.autoprovisioning.disabled", name
    )
    for index, rule in rules:
        if _shutdown_problem(rule):
            continue
        try:
            found = _existing(name, rule, cluster) + _new(compute_class, rule, cluster, spec, wish)
        except Refusal as error:
            refusal = error
        else:
            pools += [replace(pool, priority=index) for pool in found]
    if not pools:
        raise refusal
    return pools


def _creates(compute_class: Json) -> bool:
    return bool(dig(compute_class, "spec.nodePoolAutoCreation.enabled"))


def _machines(rule: Json) -> list[Machine]:
    wanted = rule.get("tpu") or rule.get("gpu") or {}
    name, family, accelerator = rule.get("machineType", ""), rule.get("machineFamily", ""), wanted.get("type", "")
    return [
        machine
        for machine in machines.creatable(name, family or ("" if name or accelerator else "e2"), accelerator)
        if _suits(rule, machine)
    ]


def _suits(rule: Json, machine: Machine) -> bool:
    wanted = rule.get("tpu") or rule.get("gpu") or {}
    return bool(
        rule.get("machineType", machine.name) == machine.name
        and rule.get("machineFamily", machine.family) == machine.family
        and wanted.get("type", machine.accelerator) == machine.accelerator
        and wanted.get("count", machine.accelerators) == machine.accelerators
        and machine.vcpus >= rule.get("minCores", 0)
        and machine.memory_gib >= rule.get("minMemoryGb", 0)
    )


def _capacity(rule: Json) -> str:
    if dig(rule, "reservations.affinity") in ("Specific", "AnyThenFail"):
        return "reservation"
    return "spot" if rule.get("spot") else "flex-start" if dig(rule, "flexStart.enabled") else "on-demand"


def _kubelet(rule: Json) -> Json:
    config: Json = dig(rule, "nodeSystemConfig.kubeletConfig", {})
    return config


def _shutdown_problem(rule: Json) -> str:
    """What GKE's CRD refuses. The sandbox has that CRD only where there is a mirror."""
    try:
        shutdown_seconds(_kubelet(rule), _capacity(rule))
    except ValueError as error:
        return str(error)
    return ""


def _members(name: str, cluster: Cluster) -> list[Pool]:
    return [pool for pool in cluster.pools if pool.autoscaled and pool.labels.get(gke.COMPUTE_CLASS) == name]


def _existing(name: str, rule: Json, cluster: Cluster) -> list[Pool]:
    members = _members(name, cluster)
    if "nodepools" in rule:
        return [pool for pool in members if pool.name in rule["nodepools"]]
    if "shutdownGracePeriodSeconds" in _kubelet(rule):
        members = [pool for pool in members if pool.shutdown_seconds == shutdown_seconds(_kubelet(rule), "spot")]
    return [pool for pool in members if _suits(rule, pool.machine) and pool.capacity == _capacity(rule)]


def _new(compute_class: Json, rule: Json, cluster: Cluster, spec: Json, wish: dict[str, str]) -> list[Pool]:
    if "nodepools" in rule or not _creates(compute_class):
        return []
    name, shared = compute_class["metadata"]["name"], dig(compute_class, "spec.nodePoolConfig", {})
    labels = {gke.COMPUTE_CLASS: name} | shared.get("nodeLabels", {}) | rule.get("nodeLabels", {})
    own_labels, own_taints = separation(spec, {key: value for key, value in wish.items() if key not in labels})
    # A class's Spot nodes get no Spot taint.
    taints = (taint(gke.COMPUTE_CLASS, name), *shared.get("taints", ()), *rule.get("taints", ()), *own_taints)
    optional = {
        gke.TOPOLOGY: dig(rule, "tpu.topology", wish.get(gke.TOPOLOGY)),
        gke.DRIVER: dig(rule, "gpu.driverVersion", "").removeprefix("autoinstall-"),
        gke.PLACEMENT: wish.get(gke.PLACEMENT) or dig(rule, "placement.policyName"),
        gke.LOCAL_SSD: "true" if dig(rule, "storage.localSSDCount") else "",
        gke.NETWORK_DRA: "true" if dig(shared, "dra.networking.enabled") else "",
    }
    labels |= own_labels | {key: value for key, value in optional.items() if value}
    zones = dig(rule, "location.zones") or dig(compute_class, "spec.priorityDefaults.location.zones")
    if problem := _reservation_problem(rule, bool(zones)):
        raise Refusal("nap.pod.unusable.reservation", problem)
    reservations = dig(rule, "reservations.specific", [{}])
    pools = [
        Pool(
            machine,
            tuple(reservation.get("zones") or zones or cluster.zones),
            _capacity(rule),
            labels | (reservation_labels(_path(reservation)) if reservation else {}),
            taints,
            dig(rule, "storage.bootDiskSize", cluster.disk_gib),
            shutdown_seconds=shutdown_seconds(_kubelet(rule), _capacity(rule)),
            has_network_profile=bool(rule.get("acceleratorNetworkProfile")),
        )
        for reservation in reservations
        for machine in _machines(rule)
    ]
    return buildable(pools, cluster, zones_named=bool(zones) or any(each.get("zones") for each in reservations))


def _path(reservation: Json) -> str:
    parts = {
        "projects": reservation.get("project"),
        "reservations": reservation["name"],
        "reservationBlocks": dig(reservation, "reservationBlock.name"),
        "reservationSubBlocks": dig(reservation, "reservationBlock.reservationSubBlock.name"),
    }
    return "/".join(f"{key}/{value}" for key, value in parts.items() if value).removeprefix("reservations/")


def _reservation_problem(rule: Json, has_zones: bool) -> str:
    affinity = dig(rule, "reservations.affinity", "None")
    if "tpu" in rule:
        if affinity not in ("None", "Specific"):
            return "a TPU reservation must be Specific"
    elif affinity != "None" and not (rule.get("machineType") or rule.get("machineFamily")):
        return "a reservation needs machineType or machineFamily"
    if affinity == "Specific":
        if has_zones:
            return "location.zones clashes with a Specific reservation"
        machine = machines.find(rule.get("machineType", ""))
        if machine and machine.local_ssds != dig(rule, "storage.localSSDCount", 0) and machine.local_ssds:
            return f"the reservation has {machine.local_ssds} local SSDs, and storage.localSSDCount must say so"
    return ""


def _fault(compute_class: Json, rule: Json, cluster: Cluster) -> tuple[str, str] | None:
    name, pools = compute_class["metadata"]["name"], {pool.name: pool for pool in cluster.pools if pool.autoscaled}
    for wanted in rule.get("nodepools", ()):
        if wanted not in pools:
            return "NodePoolNotExist", f"Node pool {wanted} does not exist."
        if taint(gke.COMPUTE_CLASS, name) not in pools[wanted].taints:
            return "TaintMissing", f"Node pool {wanted} lacks the taint {gke.COMPUTE_CLASS}={name}."
    if problem := _shutdown_problem(rule):
        return "UnsupportedNodeSystemConfig", problem
    if "machineType" in rule and not machines.find(rule["machineType"]):
        return "MachineTypeNotFound", f"Machine type {rule['machineType']} was not found."
    if "machineFamily" in rule and not machines.creatable(family=rule["machineFamily"]):
        return "MachineFamilyNotFound", f"Machine family {rule['machineFamily']} was not found."
    if "nodepools" not in rule and not _machines(rule):
        return "NoSuitableMachineExists", "No machine satisfies the rule."
    zones = dig(rule, "location.zones") or dig(compute_class, "spec.priorityDefaults.location.zones", ())
    if problem := _reservation_problem(rule, bool(zones)):
        return "ReservationUnusable", problem
    for reservation in dig(rule, "reservations.specific", ()):
        if missing := missing_zones(reservation["name"], tuple(reservation.get("zones", ())), cluster):
            return "ReservationUnusable", f"in zone {missing[0]}: reservation is missing"
    if cluster.nap and (outside := sorted(set(zones) - set(cluster.zones))):
        return "LocationNotEnabledForAutoprovisioning", f"Auto-provisioning is not enabled in {', '.join(outside)}."
    return None


def status(compute_class: Json, cluster: Cluster, backoff: dict[int | None, str]) -> Json:
    """`backoff` gives the reason for each priority whose last scale-up failed."""
    name, rules = compute_class["metadata"]["name"], dig(compute_class, "spec.priorities", ())
    faults = [_fault(compute_class, rule, cluster) for rule in rules]
    problems = [condition("RuleMisconfigured", True, *fault) for fault in faults if fault][:1]
    if not _creates(compute_class) and not _members(name, cluster):
        message = "Node pool auto-creation is off and no node pool belongs to the class."
        problems.append(condition("CrdMisconfigured", True, "NapDisabledAndNoMatchingNodegroups", message))
    health = condition("Health", not problems, "Health", "Crd is not healthy." if problems else "Crd is healthy.")
    priorities = []
    for index, fault in enumerate(faults):
        conditions = [condition("RuleMisconfigured", True, *fault)] if fault else []
        if index in backoff:
            conditions.append(condition("ProvisioningSuspended", True, backoff[index], "A scale-up failed."))
        priorities.append({"identifier": str(index), "conditions": conditions})
    return {"conditions": [health, *problems], "priorityStatuses": priorities}
