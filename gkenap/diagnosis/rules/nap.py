"""Pods for which NAP will not even ask Compute Engine for a machine."""

import re
from collections.abc import Callable, Iterator
from math import ceil

from gkenap import labels
from gkenap.catalog.allocatable import allocatable_disk
from gkenap.catalog.machines import Machine
from gkenap.diagnosis import sizing
from gkenap.diagnosis.cause import Found, cause
from gkenap.diagnosis.fields import dig, each, label, number, some, strings, text
from gkenap.diagnosis.pods import tolerates
from gkenap.diagnosis.rules.classes import priorities
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.quantities import Resources, describe_amount

_SYSTEM_LABEL = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|gke\.io|google\.com)/|gke-")
# The second form names a quota, though it has nothing to do with Compute Engine's.
_LIMIT_REACHED = r'max cluster [\w, .-]*limit reached|exceeded quota: \\?"(cluster-wide|CapacityQuota)|max total nodes'
# Other rules explain these, or they have several meanings.
_VAGUE = r"zonal\.(resources\.exceeded|failing\.predicates)|nap\.disabled|no\.limit\.defined|unusable\.reservation"
_LOCAL_SSD = "cloud.google.com/gke-ephemeral-storage-local-ssd"


def _pools(s: Snapshot) -> list[str]:
    """The node pools to which it is confined."""
    if pool := s.selector.get(labels.NODE_POOL):
        return [pool]
    named = [strings(rule, "nodepools") for rule in priorities(s.compute_class)]
    return [name for names in named for name in names] if all(named) else []


@cause("NAP", "fault", "job owner", "It does not tolerate a taint that its node would have.")
def missing_toleration(s: Snapshot) -> Found | None:
    # The autoscaler tries only pools whose taints the Pod tolerates.
    if not s.stuck or s.story.failures or not (taints := dict(_untolerated(s))):
        return None
    needed = ", ".join(f'{{key: {key}, value: "{value}", effect: NoSchedule}}' for key, value in taints.items())
    summary = f"The node that it asks for would be tainted {some(taints)}, which it does not tolerate."
    return Found(summary, s.story.refusals, f"Add to the Pod's tolerations: {needed}.")


def _untolerated(s: Snapshot) -> Iterator[tuple[str, str]]:
    pod, selector = s.stuck, s.selector
    machines = sizing.candidates(s)
    if machines and all(one.device for one in machines) and not tolerates(pod, machines[0].device, "present"):
        yield machines[0].device, "present"
    shared = each(s.compute_class, "spec", "nodePoolConfig", "taints")
    by_rule = [each(rule, "taints") for rule in priorities(s.compute_class)]
    for taint in shared + [one for one in next(iter(by_rule), []) if all(one in rule for rule in by_rule)]:
        if taint.get("effect") == "NoSchedule" and not tolerates(pod, text(taint, "key"), text(taint, "value")):
            yield text(taint, "key"), text(taint, "value")
    # Pools that already have a label may do without its taint; those that NAP makes do not.
    if s.class_name or _pools(s) or not s.evidence.nap:
        return
    known = [dig(node, "metadata", "labels") for node in s.evidence.all("Node")]
    known += [dig(pool, "config", "labels") for pool in each(s.evidence.cluster, "nodePools")]
    for key, value in selector.items():
        named = any(one.get("key") == key for one in each(pod, "spec", "tolerations"))
        if not _SYSTEM_LABEL.match(key) and not named and not any(text(one, key) == value for one in known):
            yield key, value
    spot = selector.get(labels.SPOT) == "true" or selector.get(labels.PROVISIONING) == "spot"
    if spot and not tolerates(pod, labels.SPOT, "true", by_name=True):
        yield labels.SPOT, "true"


@cause("NAP", "wait", "platform admin", "The node pools to which it is confined are at their largest.")
def pool_full(s: Snapshot) -> Found | None:
    if not s.stuck or not (pools := _pools(s)):
        return None
    sizes = []
    for name in pools:
        pool, count = s.evidence.pool(name), sum(label(one, labels.NODE_POOL) == name for one in s.evidence.all("Node"))
        zones = max(len(strings(pool, "locations")), 1)
        most = number(pool, "autoscaling", "totalMaxNodeCount") or number(pool, "autoscaling", "maxNodeCount") * zones
        if pool and "Node" in s.evidence.searched and count >= most:
            sizes.append(
                f"Pool {name} has {count} nodes, and " + (f"may have {most}" if most else "does not autoscale")
            )
    said = [] if s.evidence.cluster else s.story.said("max node group size reached")
    if len(sizes) < len(pools) and not said:
        return None
    fix = f"Wait for room, or raise `node_pools.{pools[0]}.max_nodes` and run `pulumi up`."
    return Found(f"It can run only in node pool {some(pools)}, which cannot grow.", [*sizes, *said], fix)


@cause("NAP", "fault", "platform admin", "NAP is off, and no existing pool can take the Pod.")
def nap_off(s: Snapshot) -> Found | None:
    if not s.stuck or s.class_name or _pools(s):
        return None
    said = [] if s.evidence.cluster and s.evidence.nap else s.story.said(r"nap\.disabled")
    fixed = s.evidence.cluster and not any(
        dig(p, "autoscaling", "enabled") for p in each(s.evidence.cluster, "nodePools")
    )
    if not said and not (s.evidence.nap is False and (fixed or s.story.unexplained)):
        return None
    fix = "Set `cluster_autoscaling.enabled: true` and run `pulumi up`, or add a pool that fits to `node_pools`."
    evidence = said or [f"According to {s.evidence.limits_source}", *s.story.refusals]
    return Found("Node auto-provisioning is off, and no existing pool can take it.", evidence, fix, "NAP is off")


@cause("NAP", "fault", "platform admin", "NAP has no limit for the accelerator, so it creates none.")
def no_accelerator_limit(s: Snapshot) -> Found | None:
    accelerator, evidence = sizing.accelerator_of(s.selector), s.evidence
    if not s.stuck or s.class_name or _pools(s) or (evidence.cluster and accelerator in evidence.limits):
        return None
    said = s.story.said(r"no\.limit\.defined")
    absent = accelerator and evidence.nap and evidence.limits and accelerator not in evidence.limits
    if not said and not (absent and not s.story.failures):
        return None
    machine = next((one.name for one in _fitting(s, sizing.allocatable)), "MACHINE_TYPE")
    entry = f"{{autoprovisioning_machine_type: {machine}, autoprovisioning_max_count: N}}"
    fix = f"Add {entry} to `cluster_autoscaling.limits`, and run `pulumi up --refresh`."
    listed = (
        f"There are limits for {some(evidence.limits, 20)}, according to {evidence.limits_source}" if absent else ""
    )
    return Found(f"NAP has no limit for {accelerator or 'its accelerator'}, so it creates none.", [listed, *said], fix)


@cause(
    "NAP", "fault", "job owner", "NAP's log gives a reason of its own, such as selectors that contradict each other."
)
def nap_refused(s: Snapshot) -> Found | None:
    said = [one for one in s.story.said(r"no\.scale\.up\.(nap|flex)") if not re.search(_VAGUE, one)] if s.stuck else []
    if not said:
        return None
    fix = "Change what the reason names. `gkenap job submit --dry-run` prints selectors that NAP accepts."
    return Found("NAP refuses to create a node pool for it.", said, fix, "refused by NAP")


def _fitting(s: Snapshot, room: Callable[[Machine], Resources]) -> list[Machine]:
    return [machine for machine in sizing.candidates(s) if not sizing.shortfalls(s.requests, room(machine))]


def _rooms(s: Snapshot) -> Iterator[tuple[Callable[[Machine], Resources], str]]:
    """What DaemonSets take is an estimate, so it counts only once the autoscaler has declined without a reason."""
    yield sizing.allocatable, "allocatable"
    if s.story.unexplained:
        yield lambda machine: sizing.beside_daemonsets(s.evidence, machine), "left beside DaemonSets, by estimate"


def _misfit(s: Snapshot, machine: Machine, room: Resources, how: str) -> str:
    return "; ".join(
        f"{describe_amount(name, s.requests[name])} do not fit a {machine.vcpus}-vCPU node: "
        f"{machine.name} has {describe_amount(name, room.get(name, 0))} {how}"
        for name in sizing.shortfalls(s.requests, room)
    )


@cause("NAP", "fault", "platform admin", "The nodes in use plus the new machine would exceed a cluster-wide limit.")
def cluster_limit(s: Snapshot) -> Found | None:
    if not s.stuck:
        return None
    evidence, said = s.evidence, s.story.said(_LIMIT_REACHED)
    if evidence.nap and evidence.limits:
        used = sizing.in_use(evidence)
        for room, how in _rooms(s):
            over = {machine: sizing.over_limits(s, machine, used) for machine in _fitting(s, room)}
            # The planned limits may be out of date, and an attempt shows that the live ones left room.
            if over and all(over.values()) and (evidence.cluster or not s.story.failures):
                return _limit_sum(s, over, room, how)
    # The event covers only pools that exist, and NAP may have another machine in mind.
    if (
        said
        and not s.story.failures
        and not (evidence.cluster and "Node" in evidence.searched and sizing.candidates(s))
    ):
        fix = "Wait for other nodes to go, or raise the limit. `gkenap doctor` compares the live limits with the plan."
        return Found(
            "The autoscaler reports that a limit of the cluster is reached.", said, fix, "cluster limit reached"
        )
    return None


def _limit_sum(
    s: Snapshot,
    over: dict[Machine, dict[str, tuple[float, float, int]]],
    room: Callable[[Machine], Resources],
    how: str,
) -> Found:
    smallest = min(machine.vcpus for machine in over)
    machine = min(over, key=lambda one: (one.vcpus > smallest, len(over[one])))
    lines = []
    if smaller := [one for one in sizing.candidates(s) if one.vcpus < smallest]:
        lines.append(_misfit(s, smaller[-1], room(smaller[-1]), how))
        lines.append(f"The next size that fits is {machine.vcpus} vCPUs: {machine.describe()}")
    evidence, sums, changes, drifted = s.evidence, [], [], False
    for resource, (used, added, most) in over[machine].items():
        unit, total = sizing.UNITS.get(resource, resource), used + added
        sums.append(f"{round(used, 1):g} + {added:g} = {round(total, 1):g} {unit} exceeds the limit of {most}")
        lines.append(
            f"{resource}: {round(used, 1):g} in use + {added:g} for {machine.name}, against a maximum of {most}"
        )
        planned = evidence.profile.limits.get(resource, 0) if evidence.profile else 0
        drifted |= planned > most
        field = f"`autoprovisioning_{resource}_max`" if resource in sizing.UNITS else f"the `limits` for {resource}"
        changes.append(f"{field} to at least {ceil(total)}")
    lines.append(f"Limits count whole nodes in every pool. These are from {s.evidence.limits_source}")
    if "Node" not in s.evidence.searched:
        lines.append("The nodes were not read, so more may be in use")
    fix = f"Wait for other nodes to go, or in `cluster_autoscaling` raise {' and '.join(changes)} and run `pulumi up`."
    if drifted:
        fix = "The live limit is below the planned one. Restore it with `pulumi up --refresh`."
    elif not evidence.profile:
        fix = f"Raise the limit: `{_gcloud_limits(s, over[machine])}`. Or request less, to fit a smaller machine."
    summary = f"A new {machine.name} would break a cluster-wide limit: {'; '.join(sums)}."
    return Found(summary, lines, fix, "cluster limit reached")


def _gcloud_limits(s: Snapshot, over: dict[str, tuple[float, float, int]]) -> str:
    """The command replaces all the limits, so those that stay are repeated."""
    limits = s.evidence.limits | {resource: ceil(used + added) for resource, (used, added, _) in over.items()}
    flags = [
        f"--max-{name}={most}" if name in sizing.UNITS else f"--max-accelerator=type={name},count={most}"
        for name, most in limits.items()
    ]
    where = " ".join(s.evidence.gcloud_target)
    return f"gcloud container clusters update {where} --enable-autoprovisioning {' '.join(flags)}"


@cause("NAP", "fault", "job owner", "No machine that it allows is large enough, once GKE's reserve is taken off.")
def too_large(s: Snapshot) -> Found | None:
    if not s.stuck or not (machines := sizing.candidates(s)):
        return None
    for room, how in _rooms(s):
        if all(sizing.shortfalls(s.requests, room(machine)) for machine in reversed(machines)):
            best = min(reversed(machines), key=lambda one: len(sizing.shortfalls(s.requests, room(one))))
            free = sizing.beside_daemonsets(s.evidence, best)
            most = " and ".join(describe_amount(name, amount) for name, amount in free.items())
            other = f"add a larger machine to class {s.class_name}" if s.class_name else "choose a larger machine type"
            summary = f"No machine that it allows is large enough. The nearest is {best.describe()}."
            fix = f"Request at most {most}, or {other}."
            return Found(summary, [_misfit(s, best, room(best), how)], fix, "too large for its machine")
    return None


@cause("NAP", "fault", "job owner", "It requests more ephemeral storage than a new node's boot disk has.")
def disk_too_small(s: Snapshot) -> Found | None:
    needed = s.requests.get("ephemeral-storage", 0) if s.stuck else 0
    if not needed or not s.evidence.cluster or s.class_name or _pools(s) or _LOCAL_SSD in s.selector:
        return None
    default = number(s.evidence.cluster, "autoscaling", "autoprovisioningNodePoolDefaults", "diskSizeGb") or 100
    size = number(s.selector, "cloud.google.com/gke-boot-disk-size") or default
    if needed <= allocatable_disk(size) or any(machine.local_ssds for machine in sizing.candidates(s)):
        return None
    summary = (
        f"It requests {needed / 2**30:.0f} GiB of ephemeral storage, "
        f"and a {size} GiB boot disk leaves {allocatable_disk(size) / 2**30:.0f} GiB."
    )
    return Found(summary, fix="Request less, or have `cluster_autoscaling.autoprovisioning_disk_size_gb` raised.")
