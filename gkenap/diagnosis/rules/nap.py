"""Pods for which NAP will not even ask Compute Engine for a machine."""

from collections.abc import Iterator

from gkenap.catalog.machines import Machine, catalog
from gkenap.diagnosis import idle, pools, sizing
from gkenap.diagnosis.autoscaler_reasons import refusal_reasons
from gkenap.diagnosis.autoscaler_status import unhealthy
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.class_health import priorities
from gkenap.diagnosis.scale_ups import explain, explained, failure_of, said_for
from gkenap.diagnosis.settings import how_to_enlarge, settings_of
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import dig, mapping, mappings_at, text
from gkenap.kube.resources import GPU, TPU
from gkenap.kube.scheduling import Taint


@cause("NAP", "fault", "platform admin")
def autoscaler_stopped(s: Snapshot) -> Explanation | None:
    """The autoscaler adds no nodes, as too many of the cluster's are not ready."""
    if s.stuck and (ready := unhealthy(s.evidence)):
        return explain(s, refusal_reasons()["stopped"], [ready])
    return explained(s, "autoscaler-stopped")


@cause("NAP", "wait", "job owner")
def slice_incomplete(s: Snapshot) -> Explanation | None:
    """The Pod is tied to a TPU slice that NAP made, and the slice has no host for it."""
    # JobSet gives a slice's other Pods the pool of its first as their selector.
    name = s.selector.get(labels.NODE_POOL, "")
    if not s.stuck or not s.requests.get(TPU) or not pools.is_naps(s.evidence, name) or failure_of(s):
        return None
    ready = sum(node.pool == name and not node.unready for node in s.evidence.nodes)
    lines = [f"{ready} of its hosts are ready" if "Node" in s.evidence.searched else "", *s.scale_ups.refusals]
    fix = (
        "Wait for GKE to bring up the slice's hosts. If it does not, Kueue requeues the whole job after "
        "`kueue.gang_timeout`. To get a new slice sooner, cancel the job and submit it again."
    )
    summary = f"It is tied to the TPU slice {name}, which has no host for it. A slice has a fixed size."
    return Explanation(summary, lines, fix, "its slice lacks a host")


@cause("NAP", "fault", "job owner")
def pool_missing(s: Snapshot) -> Explanation | None:
    """The node pool that the Pod selects does not exist."""
    name = s.selector.get(labels.NODE_POOL) if s.untried else None
    known = [text(pool, "name") for pool in mappings_at(s.evidence.cluster, "nodePools")]
    # A pool that NAP has only just made may be known by its nodes alone.
    if not name or not known or name in [*known, *(node.pool for node in s.evidence.nodes)]:
        return None
    fix = f"Choose one that exists with --node-pool, or have {name} added to `node_pools`."
    if pools.is_naps(s.evidence, name):
        fix = "NAP removes its idle pools. Select the hardware in place of the pool, as --compute-type does."
    return Explanation(f"Node pool {name} does not exist.", [f"There are: {some(known, 20)}"], fix, "no such node pool")


@cause("NAP", "fault", "job owner")
def missing_toleration(s: Snapshot) -> Explanation | None:
    """The Pod does not tolerate a taint that its node would have."""
    if not s.untried or not (taints := list(dict.fromkeys(_untolerated(s)))):
        return None
    needed = ", ".join(f'{{key: {key}, value: "{value}", effect: {effect}}}' for key, value, effect in taints)
    keys = some(key for key, _, _ in taints)
    summary = f"The node that it asks for would be tainted {keys}, which it does not tolerate."
    return Explanation(summary, s.scale_ups.refusals, f"Add to the Pod's tolerations: {needed}.")


def _untolerated(s: Snapshot) -> Iterator[Taint]:
    pod, selector = s.stuck, s.selector
    machines = sizing.candidates(s)
    if (
        machines
        and all(one.device for one in machines)
        and not pod.tolerates(taint := Taint(machines[0].device, "present"))
    ):
        yield taint
    # GKE may add this toleration itself for a Pod that selects a class or the architecture.
    arm = machines and all(one.arch == "arm64" for one in machines) and not s.class_name and labels.ARCH not in selector
    if arm and s.scale_ups.declined and not pod.tolerates(taint := Taint(labels.ARCH, "arm64")):
        yield taint
    shared = mappings_at(s.compute_class, "spec", "nodePoolConfig", "taints")
    by_rule = [mappings_at(rule, "taints") for rule in priorities(s.compute_class)]
    shared = shared + [one for one in next(iter(by_rule), []) if all(one in rule for rule in by_rule)]
    yield from pools.untolerated(s, shared)
    by_pool = [
        pools.untolerated(s, mappings_at(s.evidence.pool(name), "config", "taints")) for name in pools.confined(s)
    ]
    if by_pool and all(by_pool):
        yield from by_pool[0]
    # Pools that already have a label may do without its taint; those that NAP makes do not.
    if s.class_name or by_pool or not s.evidence.nap:
        return
    known = [node.labels for node in s.evidence.nodes]
    known += [mapping(pool, "config", "labels") for pool in mappings_at(s.evidence.cluster, "nodePools")]
    for key, value in selector.items():
        named = any(one.get("key") == key for one in pod.tolerations)
        if not pools.SYSTEM_LABEL.match(key) and not named and not any(text(one, key) == value for one in known):
            yield Taint(key, value)
    spot = selector.get(labels.SPOT) == "true" or selector.get(labels.PROVISIONING) == "spot"
    if spot and not pod.tolerates(taint := Taint(labels.SPOT, "true"), by_name=True):
        yield taint


@cause("NAP", "wait", "platform admin")
def pool_full(s: Snapshot) -> Explanation | None:
    """The only node pools that can take it are at their largest."""
    # When NAP has no machine that is large enough, only an existing pool can have one.
    if not s.stuck or not (names := pools.suitable(s) if sizing.outgrown(s) else pools.confined(s)):
        return None
    if pools.is_naps(s.evidence, names[0]) and s.scale_ups.failures:
        return None
    sizes = [why for name in names if (why := pools.why_full(s.evidence, name))]
    # The event names no pool, and counts those that the Pod cannot use.
    others = [
        text(pool, "name")
        for pool in mappings_at(s.evidence.cluster, "nodePools")
        if dig(pool, "autoscaling", "enabled")
    ]
    unread = "Node" not in s.evidence.searched
    ambiguous = any(unread or pools.why_full(s.evidence, name) for name in others if name not in names)
    said = [] if ambiguous else said_for(s, "pool-full")
    if len(sizes) < len(names) and not said:
        return None
    fix = f"Wait for room, or {how_to_enlarge(s.evidence, names[0])}."
    if any(sizing.machines_at_once(s, machine) > 1 for machine in _machines_of_type(s)):
        fix = "Wait for the slice to be free, or add another to `node_pools`: a slice has a fixed size."
    return Explanation(f"It can run only in node pool {some(names)}, which cannot grow.", [*sizes, *said], fix)


def _machines_of_type(s: Snapshot) -> list[Machine]:
    """The Pod's candidates, or the machine that it selects if its pool's settings were not read."""
    named = catalog().get(s.selector.get(labels.INSTANCE_TYPE, ""))
    return sizing.candidates(s) or ([named] if named else [])


@cause("NAP", "fault", "platform admin")
def nap_off(s: Snapshot) -> Explanation | None:
    """NAP is off, and no existing pool can take the Pod."""
    if not s.untried or s.class_name or pools.confined(s) or (s.scale_ups.in_backoff and pools.suitable(s)):
        return None
    said = [] if s.evidence.cluster and s.evidence.nap else said_for(s, "nap-off")
    fixed = s.evidence.cluster and not any(
        dig(p, "autoscaling", "enabled") for p in mappings_at(s.evidence.cluster, "nodePools")
    )
    if not said and not (s.evidence.nap is False and (fixed or s.scale_ups.unexplained)):
        return None
    fix = "Set `cluster_autoscaling.enabled: true` and run `pulumi up`, or add a pool that fits to `node_pools`."
    evidence = said or [f"According to {s.evidence.limits_source}", *s.scale_ups.refusals]
    return Explanation("Node auto-provisioning is off, and no existing pool can take it.", evidence, fix, "NAP is off")


@cause("NAP", "fault", "platform admin")
def no_accelerator_limit(s: Snapshot) -> Explanation | None:
    """NAP has no limit for the accelerator, so it creates none."""
    accelerator, evidence = sizing.accelerator_of(s.selector), s.evidence
    if not s.untried or pools.confined(s) or (evidence.cluster and accelerator in evidence.limits):
        return None
    said = said_for(s, "no-accelerator-limit")
    if s.class_name:
        fix = f"Set {settings_of(s).limits}. Then run `pulumi up --refresh`."
        return (
            Explanation("NAP has no limit for its class's accelerator, so it creates none.", said, fix)
            if said
            else None
        )
    unlisted = accelerator not in evidence.limits if accelerator else _wants_any_gpu_in_vain(s)
    absent = unlisted and evidence.nap and evidence.limits
    if not said and not absent:
        return None
    machine = next((one.name for one in sizing.fitting(s)), "MACHINE_TYPE")
    entry = f"{{autoprovisioning_machine_type: {machine}, autoprovisioning_max_count: N}}"
    fix = f"Add {entry} to `cluster_autoscaling.limits`, and run `pulumi up --refresh`."
    listed = (
        f"There are limits for {some(evidence.limits, 20)}, according to {evidence.limits_source}" if absent else ""
    )
    return Explanation(
        f"NAP has no limit for {accelerator or 'its accelerator'}, so it creates none.", [listed, *said], fix
    )


def _wants_any_gpu_in_vain(s: Snapshot) -> bool:
    if not s.requests.get(GPU) or not s.scale_ups.unexplained or pools.suitable(s) or pools.fits_a_node(s):
        return False
    return not any(name.startswith("nvidia-") for name in s.evidence.limits)


@cause("NAP", "fault", "job owner")
def nap_refused(s: Snapshot) -> Explanation | None:
    """NAP's log gives a reason of its own, such as selectors that contradict each other."""
    return explained(s, "nap-refused")


@cause("NAP", "fault", "platform admin")
def nap_blocked(s: Snapshot) -> Explanation | None:
    """NAP's log blames the cluster, as for too many node pools or no zones."""
    return explained(s, "nap-blocked")


@cause("NAP", "fault", "job owner")
def family_not_selected(s: Snapshot) -> Explanation | None:
    """The Pod selects a machine type without its family, so NAP looks in the default one."""
    if not (s.untried and s.scale_ups.unexplained and s.evidence.nap and labels.INSTANCE_TYPE in s.selector):
        return None
    implied = (labels.MACHINE_FAMILY, labels.COMPUTE_CLASS, labels.NODE_POOL, labels.RESERVATION)
    machine = next(iter(sizing.fitting(s)), None)
    if not machine or machine.device or any(key in s.selector for key in implied):
        return None
    if machine.family == sizing.default_family(s) or pools.suitable(s) or pools.fits_a_node(s):
        return None
    summary = f"It selects {machine.name} without its family, so NAP looks for it among {sizing.default_family(s)}."
    return Explanation(
        summary, s.scale_ups.refusals, f"Add `{labels.MACHINE_FAMILY}: {machine.family}` to its nodeSelector."
    )


@cause("NAP", "wait", "nobody")
def idle_nodes_leaving(s: Snapshot) -> Explanation | None:
    """Idle nodes fill a cluster-wide limit, and the job fits once the autoscaler has removed them."""
    # The planned limits may be out of date, and an attempt shows that the live ones left room.
    if not (s.stuck if s.evidence.cluster else s.untried) or not idle.fits_once_they_go(s):
        return None
    summary = "A cluster-wide limit is taken up by idle nodes that it cannot use. It fits once they have gone."
    fix = "Wait. The autoscaler removes a node once it has been idle for about 10 minutes."
    return Explanation(summary, idle.describe_leaving(s.evidence), fix, "waiting for idle nodes to go")


# This module's rules, each outranking those after it.
RANKING = (
    autoscaler_stopped,
    slice_incomplete,
    pool_missing,
    missing_toleration,
    pool_full,
    nap_off,
    no_accelerator_limit,
    nap_refused,
    nap_blocked,
    family_not_selected,
    idle_nodes_leaving,
)
