"""Which generated flavors Kueue places by topology, and by which levels."""

from collections.abc import Collection

from gkenap.catalog import tpu
from gkenap.catalog.machines import Machine
from gkenap.catalog.versions import has_feature
from gkenap.kube.resources import TPU
from gkenap.kube.topology import BY_BLOCK, BY_HOST
from gkenap.profile import StoredFlavor

_LOCATED_CAPACITIES = {"reservation", "flex-start"}


def topology_levels(flavor: StoredFlavor, machine: Machine, fixed_pools: Collection[str], kueue: str) -> list[str]:
    """The flavor's levels. There are none unless its nodes are there before Kueue lets a job start.

    `kueue` is its version; empty for someone else's.
    """
    # An older release counts a job's quota twice when its queued nodes have come, and may then never start it.
    if flavor.queued and not (kueue and has_feature("kueue", "places_queued_jobs", kueue)):
        return []
    # Kueue does not look at volumes. Given several zones, it could keep a job for ever from the zone of its disk.
    if not flavor.queued and not (flavor.kind == "pool" and flavor.name in fixed_pools and len(flavor.zones) == 1):
        return []
    # A multi-host slice is a whole pool, which JobSet's exclusive topology gives out. That leaves nothing to choose.
    if machine.device == TPU and (not flavor.topology or tpu.hosts(machine, flavor.topology) > 1):
        return []
    return list(BY_BLOCK if _has_block_labels(machine, flavor.capacities) else BY_HOST)


def _has_block_labels(machine: Machine, capacities: Collection[str]) -> bool:
    """Whether the nodes are sure to have them: whole A3 machines and later ones, reserved or from flex-start."""
    facts = machine.accelerator_facts
    is_dense = bool(facts.rdma_nics) or (bool(facts.gpudirect) and machine.accelerator_count == 8)
    return is_dense and "edgegpu" not in machine.name and _LOCATED_CAPACITIES.issuperset(capacities)
