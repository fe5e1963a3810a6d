"""The arithmetic that NAP does and never shows: which machines could hold a Pod, and what the limits leave."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from math import ceil

from gkenap.catalog.allocatable import allocatable_cpu, allocatable_memory, usable
from gkenap.catalog.machines import Machine, catalog
from gkenap.catalog.tpu import hosts, topologies
from gkenap.catalog.versions import is_older
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import amounts, label
from gkenap.diagnosis.pods import awaits_node, required_terms
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, mapping, mappings_at, number, strings, text
from gkenap.kube.resources import GPU, TPU, Resources

_HARDWARE_KEYS = (labels.INSTANCE_TYPE, labels.MACHINE_FAMILY, labels.ACCELERATOR, labels.TPU_ACCELERATOR, labels.ARCH)
_FIRST_WITH_E2 = "1.19"
UNITS = {"cpu": "vCPUs", "memory": "GiB"}


def accelerator_of(selector: Mapping[str, str]) -> str:
    return selector.get(labels.ACCELERATOR) or selector.get(labels.TPU_ACCELERATOR, "")


def candidates(s: Snapshot) -> list[Machine]:
    """What its pool has or NAP would choose from, the smallest first. Empty whenever that is not certain."""
    if s.class_name:
        by_rule = [machines_for_rule(s.evidence, rule) for rule in mappings_at(s.compute_class, "spec", "priorities")]
        found = [machine for machines in by_rule for machine in machines] if all(by_rule) else []
        if scales_up_anyway(s) and not s.requests.get(GPU) and not s.requests.get(TPU):
            found += _matching(s.evidence, family="e2") if found else []
    else:
        found = _selected(s)
    return sorted(set(found), key=lambda one: (one.accelerator_count, one.vcpus, one.memory_gib, one.name))


def scales_up_anyway(s: Snapshot) -> bool:
    policy, version = text(s.compute_class, "spec", "whenUnsatisfiable"), s.evidence.version
    return policy == "ScaleUpAnyway" or (not policy and bool(version) and is_older(version, "1.33"))


def machines_for_rule(evidence: Evidence, rule: Json) -> list[Machine]:
    if pools := strings(rule, "nodepools"):
        found = [pool_machine(evidence, evidence.pool(name)) for name in pools]
        return [machines[0] for machines in found] if all(found) else []
    wanted = mapping(rule, "tpu") or mapping(rule, "gpu")
    name, family, accelerator = text(rule, "machineType"), text(rule, "machineFamily"), text(wanted, "type")
    return [
        machine
        for machine in _matching(evidence, name, family, accelerator, number(wanted, "count"))
        if machine.vcpus >= number(rule, "minCores")
        and machine.memory_gib >= number(rule, "minMemoryGb")
        and number(wanted, "count") in (0, machine.accelerator_count)
    ]


def pool_machine(evidence: Evidence, pool: Json) -> list[Machine]:
    """Empty if the catalog lacks it."""
    config = mapping(pool, "config")
    gpu, name = next(iter(mappings_at(config, "accelerators")), {}), text(config, "machineType")
    return _matching(evidence, name, "", text(gpu, "acceleratorType"), number(gpu, "acceleratorCount")) if name else []


def default_family(s: Snapshot) -> str:
    old = bool(s.evidence.version) and is_older(s.evidence.version, _FIRST_WITH_E2)
    return "c4a" if s.selector.get(labels.ARCH) == "arm64" else "n1" if old else "e2"


def _selected(s: Snapshot) -> list[Machine]:
    selector, accelerator = s.selector, accelerator_of(s.selector)
    steered = {text(rule, "key") for term in required_terms(s.sample) for rule in mappings_at(term, "matchExpressions")}
    name, family = selector.get(labels.INSTANCE_TYPE, ""), selector.get(labels.MACHINE_FAMILY, "")
    devices = s.requests.get(GPU) or s.requests.get(TPU, 0)
    if labels.NODE_POOL in selector:
        return pool_machine(s.evidence, s.evidence.pool(selector[labels.NODE_POOL]))
    if any(key in steered and key not in selector for key in _HARDWARE_KEYS):
        return []
    if not (name or family or accelerator):
        # A reservation brings its own machine type.
        if devices or labels.RESERVATION in selector:
            return []
        family = default_family(s)
    return _matching(s.evidence, name, family, accelerator, devices)


def _matching(
    evidence: Evidence, name: str = "", family: str = "", accelerator: str = "", count: int = 0
) -> list[Machine]:
    if name:
        machine = (evidence.profile.all_machines if evidence.profile else catalog()).get(name)
        if machine and accelerator and machine.family == "n1":
            machine = replace(machine, accelerator=accelerator, accelerator_count=count)
        return [machine] if machine and accelerator in ("", machine.accelerator) else []
    return list(_creatable(family, accelerator)) if family or accelerator else []


@cache
def _creatable(family: str, accelerator: str) -> tuple[Machine, ...]:
    return tuple(
        machine
        for machine in catalog().values()
        if machine.nap == "yes" and accelerator in ("", machine.accelerator) and family in ("", machine.family)
    )


@cache
def allocatable(machine: Machine) -> Resources:
    devices = {machine.device: machine.accelerator_count} if machine.device else {}
    return Resources({"cpu": allocatable_cpu(machine), "memory": allocatable_memory(machine), **devices})


def beside_daemonsets(evidence: Evidence, machine: Machine) -> Resources:
    """An estimate on the safe side, where `allocatable` is exact."""
    return usable(machine, evidence.profile.daemonset_reserve if evidence.profile else Resources())


def shortfalls(needs: Resources, room: Resources) -> list[str]:
    return [name for name in ("cpu", "memory", GPU, TPU) if needs.get(name, 0) > max(room.get(name, 0), 0)]


def fitting(s: Snapshot, room: Callable[[Machine], Resources] = allocatable) -> list[Machine]:
    return [machine for machine in candidates(s) if not shortfalls(s.requests, room(machine))]


def outgrown(s: Snapshot) -> bool:
    """Its candidates are known, and all too small."""
    return bool(candidates(s)) and not fitting(s)


def in_use(evidence: Evidence) -> dict[str, float]:
    """The limits count the capacity of every node, whatever runs on it."""
    used: dict[str, float] = defaultdict(float)
    for node in evidence.all("Node"):
        capacity, machine = amounts(node, "status", "capacity"), catalog().get(label(node, labels.INSTANCE_TYPE))
        used["cpu"] += machine.vcpus if machine else capacity.get("cpu", 0) / 1000
        used["memory"] += capacity.get("memory", 0) / 1024
        if accelerator := label(node, labels.ACCELERATOR) or label(node, labels.TPU_ACCELERATOR):
            # A node without its driver advertises none, and counts all the same.
            built_in = machine.accelerator_count if machine else 0
            used[accelerator] += built_in or capacity.get(GPU) or capacity.get(TPU, 0)
    return used


def machines_at_once(s: Snapshot, machine: Machine) -> int:
    """A TPU slice is created whole."""
    shapes = [text(rule, "tpu", "topology") for rule in mappings_at(s.compute_class, "spec", "priorities")]
    shape = s.selector.get(labels.TPU_TOPOLOGY) or next(filter(None, shapes), "")
    return hosts(machine, shape) if machine.device == TPU and shape in topologies(machine) else 1


def whole_job(s: Snapshot, machine: Machine) -> dict[str, float]:
    """What all the waiting Pods would take from the limits, if those like this one get this machine."""
    kinds: dict[str, list[Snapshot]] = defaultdict(list)
    for view in (replace(s, waiting=pod) for pod in s.pods if awaits_node(pod)):
        kinds[repr((view.selector, view.requests))].append(view)
    needed: dict[str, float] = defaultdict(float)
    for view, *more in kinds.values():
        alike = (view.selector, view.requests) == (s.selector, s.requests)
        # JobSet creates a slice's other Pods only once the first has a node.
        pods = 1 + len(more) + (max(s.expected - len(s.pods), 0) if alike else 0)
        for one in [machine] if alike else fitting(view)[:1]:
            at_once = machines_at_once(view, one)
            for resource, amount in one.footprint.items():
                needed[resource] += amount * at_once * ceil(pods / _pods_on(view, one) / at_once)
    return needed


def _pods_on(s: Snapshot, machine: Machine) -> int:
    if dig(s.sample, "spec", "affinity", "podAntiAffinity"):
        return 1
    room = beside_daemonsets(s.evidence, machine)
    return max(min((room[name] // s.requests[name] for name in room if s.requests.get(name)), default=1), 1)


def over_limits(s: Snapshot, machine: Machine, used: Mapping[str, float]) -> dict[str, tuple[float, float, int]]:
    """For each limit that it would break: what is in use, what it would add, and the maximum."""
    limits, count = s.evidence.limits, machines_at_once(s, machine)
    return {
        resource: (used.get(resource, 0), amount * count, limits[resource])
        for resource, amount in machine.footprint.items()
        if resource in limits and used.get(resource, 0) + amount * count > limits[resource]
    }
