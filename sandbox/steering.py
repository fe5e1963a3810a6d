"""The pools that NAP would consider for a Pod that steers it with node selectors and tolerations."""

import itertools

from sandbox import labels as gke
from sandbox import machines
from sandbox.api import Json
from sandbox.fit import requests, required_terms, taint, tolerates
from sandbox.machines import Machine
from sandbox.placement import buildable
from sandbox.pools import Cluster, Pool
from sandbox.refusal import Refusal

# Selectors that NAP obeys by putting the same label on the pool.
_COPIED = (
    gke.DRIVER,
    gke.LOCAL_SSD,
    gke.PLACEMENT,
    gke.RESERVATION,
    gke.RUN_DURATION,
    gke.TOPOLOGY,
    gke.GKE + "gke-boot-disk",
)


def wishes(spec: Json) -> list[dict[str, str]]:
    """Each set of labels that would satisfy the Pod's selector and required affinity."""
    found = []
    for term in required_terms(spec) or [[]]:
        choices = [[(rule["key"], value) for value in rule["values"]] for rule in term if rule["operator"] == "In"]
        found += [dict(choice) | spec.get("nodeSelector", {}) for choice in itertools.product(*choices)]
    return found


def pools_for(spec: Json, wish: dict[str, str], cluster: Cluster) -> list[Pool]:
    if not cluster.nap:
        raise Refusal("nap.disabled")
    capacities = _capacities(spec, wish)
    labels, taints = separation(spec, wish)
    labels |= {key: value for key, value in wish.items() if key.startswith(_COPIED)}
    disk = int(wish.get(gke.GKE + "gke-boot-disk-size", cluster.disk_gib))
    choice = _machines(spec, wish, cluster)
    pools = [
        Pool(machine, cluster.zones, capacity, labels, (*taints, *spot), disk)
        for capacity in capacities
        for spot in [[taint(gke.SPOT, "true")] if capacity == "spot" else []]
        for machine in choice
    ]
    return buildable(pools, cluster)


def separation(spec: Json, wish: dict[str, str]) -> tuple[dict[str, str], list[Json]]:
    """A label of the user's own becomes a label and a taint of the pool, so the Pod has to tolerate it.

    A placement group is a label too, and a taint only if the Pod tolerates it.
    """
    labels, taints = {key: value for key, value in wish.items() if not gke.is_system(key)}, []
    for key, value in labels.items():
        options = (taint(key, value, effect) for effect in ("NoSchedule", "NoExecute", "PreferNoSchedule"))
        tolerated = next((option for option in options if tolerates(spec, option, by_name=True)), None)
        if tolerated is None:
            raise Refusal("nap.pod.workload.separation.invalid", key)
        taints.append(tolerated)
    if (group := wish.get(gke.PLACEMENT_GROUP)) is not None:
        labels[gke.PLACEMENT_GROUP] = group
        taints += [stain for stain in [taint(gke.PLACEMENT_GROUP, group)] if tolerates(spec, stain, by_name=True)]
    return labels, taints


def _capacities(spec: Json, wish: dict[str, str]) -> list[str]:
    reserved = _reserved(wish)
    spot = wish.get(gke.SPOT) == "true" or wish.get(gke.PROVISIONING) == "spot"
    if wish.get(gke.FLEX_START) == "true":
        if spot or reserved or gke.SPOT in wish or gke.GKE + "gke-preemptible" in wish:
            raise Refusal("flex.start.misconfigured.error", "not with Spot or a reservation")
        seconds = wish.get(gke.RUN_DURATION, "604800")
        if not (seconds.isdigit() and 600 <= int(seconds) <= 604800):
            raise Refusal("flex.start.misconfigured.error", f"a run of {seconds} seconds")
        return ["flex-start"]
    if tolerates(spec, taint(gke.FLEX_START, "true"), by_name=True):
        raise Refusal("flex.start.misconfigured.error", "tolerated but not selected")
    if reserved:
        return ["reservation"]
    # The toleration alone is enough for NAP to take the cheaper kind. The selector alone is not.
    return ["spot", "on-demand"] if tolerates(spec, taint(gke.SPOT, "true"), by_name=True) else ["on-demand"]


def _reserved(wish: dict[str, str]) -> bool:
    name, affinity, block, sub_block = (
        wish.get(gke.RESERVATION + key) for key in ("name", "affinity", "blocks", "subblocks")
    )
    for broken, problem in (
        (block and not name, "a block without a name"),
        (sub_block and not block, "a sub-block without a block"),
        (affinity == "specific" and not name, "specific affinity without a name"),
        (name and affinity not in (None, "specific"), f"a name with affinity {affinity}"),
        (affinity == "any" and gke.TPU_TYPE in wish, "any affinity with TPUs"),
    ):
        if broken:
            raise Refusal("nap.pod.unusable.reservation", problem)
    return bool(name)


def _machines(spec: Json, wish: dict[str, str], cluster: Cluster) -> list[Machine]:
    needs, name, family = requests(spec), wish.get(gke.INSTANCE_TYPE, ""), wish.get(gke.FAMILY, "")
    if family and not machines.creatable(family=family):
        raise Refusal("nap.pod.machine.family.unknown", family)
    for kind, label, resource in (("tpu", gke.TPU_TYPE, gke.TPU), ("gpu", gke.GPU_TYPE, gke.GPU)):
        if label not in wish and not needs[resource]:
            continue
        accelerator = wish.get(label)
        if not accelerator or not needs[resource]:
            raise Refusal(f"nap.pod.{kind}.request.invalid", f"needs both {label} and {resource}")
        if not machines.creatable(accelerator=accelerator) and not machines.creatable(name, "", accelerator):
            raise Refusal(f"nap.pod.{kind}.type.not.supported", accelerator)
        if accelerator not in cluster.limits:
            raise Refusal(f"nap.pod.{kind}.no.limit.defined", accelerator)
        if not (found := machines.creatable(name, family, accelerator)):
            raise Refusal(f"nap.pod.{kind}.incompatible", f"{name or family} with {accelerator}")
        if kind == "tpu" and not (found := [m for m in found if m.accelerators == needs[resource]]):
            raise Refusal("nap.pod.tpu.accelerator.count.invalid", f"{needs[resource]} of {accelerator}")
        return found
    # An exact type is looked for in the default family, unless a reservation implies another.
    if not family and not (name and gke.RESERVATION + "name" in wish):
        family = "c4a" if wish.get(gke.ARCH) == "arm64" else "e2"
    if not (found := machines.creatable(name, family)):
        raise Refusal("nap.pod.machine.config.invalid", f"{name} is not a machine of the {family} family")
    return found
