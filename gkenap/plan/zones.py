"""How much of a class or a pool one zone can give, which bounds a job that stays in one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gkenap.plan.classes import PlannedClass
from gkenap.plan.pools import Pool
from gkenap.profile import StoredFlavor


def with_zone_slots(
    flavors: Sequence[StoredFlavor], pools: Sequence[Pool], classes: Sequence[PlannedClass], nap_zones: Sequence[str]
) -> list[StoredFlavor]:
    """The flavors, with `zone_slots` for each that some of its zones cannot give whole."""
    by_pool, by_class = {pool.name: pool for pool in pools}, {each.name: each for each in classes}
    found = []
    for flavor in flavors:
        slots: dict[str, int] = {}
        if flavor.kind == "pool":
            slots = _pool_nodes(by_pool[flavor.name])
        elif flavor.kind == "class":
            slots = _class_slots(by_class[flavor.name], flavor.slots, nap_zones)
        found.append(replace(flavor, zone_slots=slots) if set(slots.values()) - {flavor.slots} else flavor)
    return found


def _pool_nodes(pool: Pool) -> dict[str, int]:
    # A fixed pool has the same number in each zone, and an autoscaled one only a total.
    return dict.fromkeys(pool.zones, pool.max_nodes // len(pool.zones) if pool.settings.nodes else pool.max_nodes)


def _class_slots(planned: PlannedClass, all_slots: int, nap_zones: Sequence[str]) -> dict[str, int]:
    pools = {rule.pool.name: rule.pool for rule in planned.rules if rule.pool}.values()
    slots: Counter[str] = Counter()
    for pool in pools:
        slots.update({zone: nodes * planned.slots_on(pool.machine) for zone, nodes in _pool_nodes(pool).items()})
    created = all_slots - sum(pool.max_nodes * planned.slots_on(pool.machine) for pool in pools)
    # Where the cluster names no zones, NAP may use any, so the pools' zones among them.
    zones = {zone for rule in planned.rules if not rule.pool for zone in rule.zones or nap_zones or slots}
    slots.update(dict.fromkeys(zones, created))
    return dict(sorted(slots.items()))
