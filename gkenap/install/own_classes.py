"""ComputeClasses that come from users' manifests, of which the plan knows nothing."""

from collections.abc import Iterable, Iterator

from gkenap.catalog.machines import allowed_by_rule
from gkenap.install.items import Item
from gkenap.kube.fields import Json, dig, mappings_at, text
from gkenap.kube.kinds import COMPUTE_CLASS
from gkenap.profile import Profile


def own_class_notes(items: Iterable[Item], profile: Profile) -> Iterator[str]:
    """For each such class, what it lacks that one of `compute_classes` would have."""
    for item in items:
        if item.key.type != COMPUTE_CLASS or item.generated:
            continue
        name = item.key.name
        note = f"{item.origin}: `gkenap job submit` cannot use ComputeClass {name}, and the plan gives it no quota"
        if unlimited := sorted(_accelerators(item.body, profile) - profile.limits.keys()) if not item.secret else []:
            note += f"; NAP has no limit for {' or '.join(unlimited)}, so it creates none"
        yield f"{note}. For a class with limits and a queue, write it under `compute_classes`."


def _accelerators(body: Json, profile: Profile) -> set[str]:
    """Those for which the class has NAP create pools."""
    if dig(body, "spec", "nodePoolAutoCreation", "enabled") is not True:
        return set()
    found = set()
    for rule in mappings_at(body, "spec", "priorities"):
        if named := text(rule, "gpu", "type") or text(rule, "tpu", "type"):
            found.add(named)
        elif machine := profile.all_machines.get(text(rule, "machineType")):
            found.add(machine.accelerator)
        elif family := text(rule, "machineFamily"):
            found |= {machine.accelerator for machine in allowed_by_rule(profile.all_machines.values(), family=family)}
    return found - {""}
