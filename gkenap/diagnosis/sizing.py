"""The arithmetic that NAP does and never shows: which machines could hold a Pod, and what the limits leave."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from math import ceil

from gkenap.catalog import footprint
from gkenap.catalog.allocatable import allocatable, usable
from gkenap.catalog.footprint import REQUEST_UNITS
from gkenap.catalog.machines import HARDWARE_LABELS, Machine, allowed_by_rule, catalog
from gkenap.catalog.tpu import hosts, topologies
from gkenap.catalog.versions import has_feature
from gkenap.diagnosis.class_pools import rules_with_fixed_pools
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, mapping, mappings_at, number, strings, text
from gkenap.kube.resources import GPU, TPU, Resources


def accelerator_of(selector: Mapping[str, str]) -> str:
    """The GPU or TPU type that a node selector names; empty if it names none."""
    return selector.get(labels.ACCELERATOR) or selector.get(labels.TPU_ACCELERATOR, "")


def candidates(s: Snapshot) -> list[Machine]:
    """The machines that the Pod's pool has or that NAP would choose from, the smallest first. Empty if unsure."""
    if s.class_name:
        by_rule = [machines_for_rule(s.evidence, rule) for rule in rules_with_fixed_pools(s.evidence, s.class_name)]
        found = [machine for machines in by_rule for machine in machines] if all(by_rule) else []
        if found and scales_up_anyway(s) and not s.requests.get(GPU) and not s.requests.get(TPU):
            found += _chosen_by_nap(family="e2")
    else:
        found = _selected(s)
    return sorted(set(found), key=lambda one: (one.accelerator_count, one.vcpus, one.memory_gib, one.name))


def scales_up_anyway(s: Snapshot) -> bool:
    """Whether the Pod's class falls back on default machines, by its own setting or by GKE's default."""
    policy = text(s.compute_class, "spec", "whenUnsatisfiable")
    return policy == "ScaleUpAnyway" if policy else not has_feature("gke", "class_waits_by_default", s.evidence.version)


def machines_for_rule(evidence: Evidence, rule: Json) -> list[Machine]:
    """The machines that one priority of a ComputeClass allows. Empty if they are not known."""
    if pools := strings(rule, "nodepools"):
        found = [pool_machine(evidence, evidence.pool(name)) for name in pools]
        return [machines[0] for machines in found] if all(found) else []
    wanted = mapping(rule, "tpu") or mapping(rule, "gpu")
    name, family, accelerator = text(rule, "machineType"), text(rule, "machineFamily"), text(wanted, "type")
    count = number(wanted, "count")
    machines = _matching(evidence, name, family, accelerator, count)
    # A machine type that the rule names need not be one that NAP would choose unasked, but its size is tested alike.
    as_chosen = {replace(one, nap="yes", name=one.instance_type) if name else one: one for one in machines}
    cores, memory = number(rule, "minCores"), number(rule, "minMemoryGb")
    return [as_chosen[one] for one in allowed_by_rule(as_chosen, count=count, min_cores=cores, min_memory_gib=memory)]


def pool_machine(evidence: Evidence, pool: Json) -> list[Machine]:
    """A node pool's machine, as a list of one. Empty if the catalog lacks it."""
    config = mapping(pool, "config")
    gpu, name = next(iter(mappings_at(config, "accelerators")), {}), text(config, "machineType")
    return _matching(evidence, name, "", text(gpu, "acceleratorType"), number(gpu, "acceleratorCount")) if name else []


def default_family(s: Snapshot) -> str:
    """The machine family that NAP uses for a Pod that selects none."""
    if s.selector.get(labels.ARCH) == "arm64":
        return "c4a"
    return _default_x86_family(s.evidence.version)


@cache
def _default_x86_family(version: str) -> str:
    return "e2" if has_feature("gke", "e2_by_default", version) else "n1"


def _selected(s: Snapshot) -> list[Machine]:
    selector, accelerator = s.selector, accelerator_of(s.selector)
    steered = {test.key for term in s.sample.affinity_terms for test in term}
    name, family = selector.get(labels.INSTANCE_TYPE, ""), selector.get(labels.MACHINE_FAMILY, "")
    devices = s.requests.get(GPU) or s.requests.get(TPU, 0)
    if labels.NODE_POOL in selector:
        return pool_machine(s.evidence, s.evidence.pool(selector[labels.NODE_POOL]))
    if any(key in steered and key not in selector for key in HARDWARE_LABELS):
        return []
    if not (name or family or accelerator):
        # A reservation brings its own machine type.
        if devices or labels.RESERVATION in selector:
            return []
        family = default_family(s)
    return _matching(s.evidence, name, family, accelerator, number(selector, labels.ACCELERATOR_COUNT) or devices)


def _matching(
    evidence: Evidence, name: str = "", family: str = "", accelerator: str = "", count: int = 0
) -> list[Machine]:
    if name:
        machine = (evidence.profile.all_machines if evidence.profile else catalog()).get(name)
        if machine and accelerator and machine.family == "n1":
            machine = replace(machine, accelerator=accelerator, accelerator_count=count)
        return [machine] if machine and accelerator in ("", machine.accelerator) else []
    return list(_chosen_by_nap(family, accelerator)) if family or accelerator else []


@cache
def _chosen_by_nap(family: str, accelerator: str = "") -> tuple[Machine, ...]:
    """The catalog's machines of that family and accelerator. Cached, since `job list` asks for every waiting job."""
    return tuple(allowed_by_rule(catalog().values(), family=family, accelerator=accelerator))


@cache
def empty_node(machine: Machine) -> Resources:
    """The room on a node of this machine that runs nothing. Cached, since `job list` asks for every waiting job."""
    return allocatable(machine)


def beside_daemonsets(evidence: Evidence, machine: Machine) -> Resources:
    """The room on a node once its DaemonSets run. It is a cautious estimate, where `empty_node` is exact."""
    return usable(machine, evidence.profile.daemonset_reserve if evidence.profile else Resources())


def fitting(s: Snapshot, room: Callable[[Machine], Resources] = empty_node) -> list[Machine]:
    """The candidates that have room for the Pod, the smallest first."""
    return [machine for machine in candidates(s) if s.machine_requests.fits_in(room(machine))]


def outgrown(s: Snapshot) -> bool:
    """Whether the Pod's candidates are known, and all too small."""
    return bool(candidates(s)) and not fitting(s)


def in_use(evidence: Evidence) -> dict[str, float]:
    """What the nodes take from NAP's limits, which count each node's capacity whatever runs on it."""
    used: dict[str, float] = defaultdict(float)
    for node in evidence.nodes:
        capacity, machine = node.capacity, catalog().get(node.label(labels.INSTANCE_TYPE))
        used["cpu"] += machine.vcpus if machine else capacity.get("cpu", 0) / REQUEST_UNITS["cpu"]
        used["memory"] += capacity.get("memory", 0) / REQUEST_UNITS["memory"]
        if accelerator := node.label(labels.ACCELERATOR) or node.label(labels.TPU_ACCELERATOR):
            # A node without its driver advertises none, and counts all the same.
            built_in = machine.accelerator_count if machine else 0
            used[accelerator] += built_in or capacity.get(GPU) or capacity.get(TPU, 0)
    return used


def machines_at_once(s: Snapshot, machine: Machine) -> int:
    """How many machines one scale-up adds: one, or all the hosts of a TPU slice."""
    shapes = [text(rule, "tpu", "topology") for rule in mappings_at(s.compute_class, "spec", "priorities")]
    shape = s.selector.get(labels.TPU_TOPOLOGY) or next(filter(None, shapes), "")
    return hosts(machine, shape) if machine.device == TPU and shape in topologies(machine) else 1


def whole_job(s: Snapshot, machine: Machine) -> dict[str, float]:
    """What all the waiting Pods would take from the limits, if those like this one get this machine."""
    kinds: dict[str, list[Snapshot]] = defaultdict(list)
    for peer in (replace(s, waiting=pod) for pod in s.pods if pod.awaits_node):
        kinds[repr((peer.selector, peer.requests))].append(peer)
    claims = []
    for peer, *more in kinds.values():
        alike = (peer.selector, peer.requests) == (s.selector, s.requests)
        # JobSet creates a slice's other Pods only once the first has a node.
        pods = 1 + len(more) + (max(s.expected - len(s.pods), 0) if alike else 0)
        for one in [machine] if alike else fitting(peer)[:1]:
            at_once = machines_at_once(peer, one)
            claims.append((one.footprint, at_once * ceil(pods / _pods_on(peer, one) / at_once)))
    return footprint.total(claims)


def _pods_on(s: Snapshot, machine: Machine) -> int:
    if dig(s.sample, "spec", "affinity", "podAntiAffinity"):
        return 1
    room = beside_daemonsets(s.evidence, machine)
    return max(s.requests.only(room).count_in(room), 1)


def over_limits(s: Snapshot, machine: Machine, used: Mapping[str, float]) -> dict[str, tuple[float, float, int]]:
    """The limits that a new machine would break, each with what is in use, what it adds, and the maximum."""
    limits, added = s.evidence.limits, footprint.total([(machine.footprint, machines_at_once(s, machine))])
    return {name: (used.get(name, 0), added[name], limits[name]) for name in footprint.exceeded(limits, used, added)}
