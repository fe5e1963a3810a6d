"""What to ask for in place of hardware that the cluster lacks. Each suggestion has been through the check."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from math import ceil
from typing import Any

from gkenap.catalog.machines import Machine
from gkenap.catalog.shorthands import gpus_meant, machine_choices, shorthands, slice_sizes
from gkenap.errors import Refused, nearest_name
from gkenap.flavors import Allowance, ClassFlavor, Flavor, PoolFlavor, TooLarge, flavors_of
from gkenap.jobs.candidates import candidates
from gkenap.jobs.hardware import hardware_for
from gkenap.jobs.nearest import nearest
from gkenap.jobs.options import as_flags, flag
from gkenap.jobs.quota import TeamQueues
from gkenap.jobs.spec import OPTIONS, Job
from gkenap.kube.resources import GPU
from gkenap.profile import Profile

Changes = dict[str, Any]
"""New values for a job's options; None for one that is left out."""

_GENERAL_MACHINES = ("e2-standard-4", "e2-standard-8", "n2-standard-4")
_MOST_SHOWN = 8
_MOST_SIZES_SHOWN = 10
_MOST_REPAIRS = 8


def alternatives(job: Job, queues: TeamQueues) -> str:
    """A fix for a job whose --compute-type is missing, unknown or not in the cluster; empty if it can have none."""
    text, profile = (job.compute_type or "").strip().lower(), queues.profile
    if sizes := _accepted_sizes(job, text, queues):
        return sizes
    flavors = sorted(flavors_of(profile).values(), key=lambda flavor: isinstance(flavor, Allowance))
    offered = [(flavor, _machines_of(flavor)) for flavor in flavors if flavor.slots]
    pairs = [(flavor, machine) for flavor, machines in offered for machine in machines]
    meant = next(_accepted(job, _readings(job, text, pairs, profile), queues), None)
    if meant and "compute_type" not in meant:
        return f"add {_in_words(meant)}"
    if meant:
        return f"use {_in_words(meant)}"
    each_flavor = (
        _accepted(job, (_asking_for(job, flavor, machine) for machine in machines), queues)
        for flavor, machines in offered
    )
    ways = [*map(_in_words, islice(chain.from_iterable(islice(ways, 1) for ways in each_flavor), _MOST_SHOWN + 1))]
    more = ", among others" if len(ways) > _MOST_SHOWN else ""
    return f"use {', or '.join(dict.fromkeys(ways[:_MOST_SHOWN]))}{more}" if ways else ""


def _accepted_sizes(job: Job, text: str, queues: TeamQueues) -> str:
    """The slices that the job can have of the TPU generation that it names."""
    generation = text.partition("-")[0]
    sizes = slice_sizes(generation, queues.profile.all_machines)
    fitting = (size for size in sizes if _repair(replace(job, compute_type=f"{generation}-{size}"), queues) == {})
    if not (shown := [*map(str, islice(fitting, _MOST_SIZES_SHOWN + 1))]):
        return ""
    more = ", ..." if len(shown) > _MOST_SIZES_SHOWN else ""
    return f"use {generation}-N, with N one of {', '.join(shown[:_MOST_SIZES_SHOWN])}{more}"


def _machines_of(flavor: Flavor) -> list[Machine]:
    general = (flavor.profile.all_machines[name] for name in _GENERAL_MACHINES)
    return flavor.machine_types or [machine for machine in general if flavor.offers(machine)]


def _asking_for(job: Job, flavor: Flavor, machine: Machine, name: str = "") -> Changes:
    """The flags for a flavor's machine. They replace a wrong --compute-type, so that they can be added as they are."""
    if not isinstance(flavor, ClassFlavor | PoolFlavor) or (job.compute_type and flavor.offers(machine)):
        return {"compute_type": name or machine.name}
    named = {"compute_class" if isinstance(flavor, ClassFlavor) else "node_pool": flavor.name}
    return named | ({"compute_type": name or machine.name} if job.compute_type else {})


def _readings(job: Job, text: str, pairs: list[tuple[Flavor, Machine]], profile: Profile) -> Iterator[Changes]:
    """What the text may have been meant for, among the cluster's machines, the likeliest first."""
    known = [choice.machine for choice in machine_choices(text, profile.all_machines, stand_ins=True)]
    yield from (
        _asking_for(job, flavor, machine, job.compute_type or "") for flavor, machine in pairs if machine in known
    )
    accelerators, count = gpus_meant(text, profile.all_machines)
    alike = [pair for pair in pairs if pair[1].device == GPU and pair[1].accelerator in accelerators]
    # The fewest GPUs beyond those asked for, and then the fewest machines.
    alike.sort(key=lambda pair: (-count % pair[1].accelerator_count, -pair[1].accelerator_count))
    for flavor, machine in alike:
        # A shorthand is answered with one of its own kind.
        stem = "" if text in profile.all_machines else text.partition("-")[0]
        own = (name for name, to in shorthands().items() if to == machine.name)
        name = next((name for name in own if name.partition("-")[0] == stem), "")
        nodes = ceil(count / machine.accelerator_count)
        more = {"num_nodes": nodes * (job.num_nodes or 1)} if nodes > 1 else {}
        if count < machine.accelerator_count and not job.gpus and re.search(rf"\b{count}\b", text):
            yield _asking_for(job, flavor, machine, name) | {"gpus": count}
        yield _asking_for(job, flavor, machine, name) | more
    if text and not known and not accelerators:
        names = {name: name for name in profile.all_machines} | dict(shorthands())
        if spelled := nearest_name(text, names):
            machine = profile.all_machines[names[spelled]]
            having = (flavor for flavor, _ in pairs if flavor.offers(machine) or machine.name in flavor.machines)
            yield from (_asking_for(job, flavor, machine, spelled) for flavor in having)


def _accepted(job: Job, requests: Iterable[Changes], queues: TeamQueues) -> Iterator[Changes]:
    """Those of the requests that can be made to pass, each with what else must change, and nothing that stays."""
    for asked in requests:
        changes = asked
        for _ in range(_MOST_REPAIRS):
            repair = _repair(replace(job, **changes), queues)
            if repair == {}:
                yield {name: value for name, value in changes.items() if value != getattr(job, name)}
            if not repair or any(value is None and name in asked for name, value in repair.items()):
                break
            changes = changes | repair


def _repair(job: Job, queues: TeamQueues) -> Changes | None:
    """The next change that brings a job nearer to being accepted: empty if it is, and None if there is none."""
    try:
        found = candidates(job, queues.profile, queues.team)
    except Refused:
        return None
    refusals = []
    for flavor, choice in found:
        try:
            queues.queue_for(job, hardware_for(job, flavor, choice))
        except Refused as refused:
            refusals.append(refused.problems[0])
        else:
            return {}
    (flavor, choice), problem = found[0], refusals[0]
    if isinstance(problem, TooLarge):
        return dict(nearest(job, queues, flavor, choice).changes) or None
    if problem.where == "--gke-nap-provisioning":
        if job.capacity:
            return {"gke_nap_provisioning": None, "gke_nap_reservation": None}
        sold_as = [capacity for capacity in choice.machine.sold_as if capacity != "reservation"]
        return {"gke_nap_provisioning": sold_as[0]} if sold_as else None
    return {name: None for name in OPTIONS if flag(name) == problem.where and getattr(job, name)} or None


def _in_words(changes: Changes) -> str:
    dropped = " and ".join(flag(name) for name, value in changes.items() if value is None)
    given = as_flags({name: value for name, value in changes.items() if value is not None})
    return given + (f" without {dropped}" if dropped else "")
