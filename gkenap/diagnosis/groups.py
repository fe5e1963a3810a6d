"""Which instance groups are the waiting Pod's. The autoscaler's status covers every group, and names no Pod."""

import re
from collections.abc import Iterable

from gkenap.diagnosis import pools, sizing
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, mappings_at, strings

# NAP shortens a longer machine type in its pools' names, by cutting the end off the middle word.
_LONGEST_MACHINE_NAME = 14
_SUFFIX = re.compile(r"-+(\w{8}-grp|grp|temporary-mig-\w+)$")
# GKE cuts a pool's name short in its groups' names. Less than this tells no machine from another.
_SHORTEST_CUT = 10


def is_unborn(group: str) -> bool:
    """Whether the name is one that NAP gives a group whose pool it has yet to create."""
    return "-temporary-mig-" in group


def own_groups(s: Snapshot, groups: Iterable[str]) -> list[str]:
    """Those of the groups that were tried for the Pod; or, if none was, those that would suit it."""
    names = [name for name in groups if name]
    told = " ".join(event.text for event in s.scale_ups.events)
    return [name for name in names if name in told] or [name for name in names if _suits(s, name)]


def _suits(s: Snapshot, group: str) -> bool:
    if placement := s.selector.get(labels.PLACEMENT_GROUP):
        # NAP names the pool after the placement group, and no other pool can take the Pod.
        stem = _SUFFIX.sub("", group)
        cuts = range(min(_SHORTEST_CUT, len(placement)), len(placement) + 1)
        is_named = any(f"-{stem}".endswith(f"-{placement[:cut]}") for cut in cuts)
        return is_named or _has_group(s.evidence.pool(placement), group)
    for pool in {*pools.named(s), *pools.suitable(s)}:
        if _has_group(s.evidence.pool(pool), group) or _SUFFIX.sub("", group).endswith(f"-{pool}"):
            return True
    if pools.confined(s) or "nap-" not in group:
        return False
    if any(
        _has_group(pool, group) and pools.is_set_apart(s, pool) for pool in mappings_at(s.evidence.cluster, "nodePools")
    ):
        return False
    rest = _SUFFIX.sub("", group.rpartition("nap-")[2])
    if s.selector.get(labels.PROVISIONING) == "standard" and "-spot-" in f"{rest}-":
        return False
    return any(
        f"{rest}-".startswith(f"{name}-") or (len(rest) >= _SHORTEST_CUT and name.startswith(rest))
        for machine in sizing.candidates(s)
        for name in (machine.name, _shortened(machine.name))
    )


def _has_group(pool: Json, group: str) -> bool:
    return any(link.endswith(f"/{group}") for link in strings(pool, "instanceGroupUrls"))


def _shortened(machine: str) -> str:
    excess, words = len(machine) - _LONGEST_MACHINE_NAME, machine.split("-")
    if excess <= 0:
        return machine
    if len(words) == 3 and len(words[1]) > excess:
        return f"{words[0]}-{words[1][:-excess]}-{words[2]}"
    return machine[excess:]
