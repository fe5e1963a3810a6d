"""The line that tells a job's owner which network it gets, and how to get a faster one."""

from dataclasses import replace

from gkenap.catalog.machines import Machine
from gkenap.catalog.nic_claims import fast_nics
from gkenap.jobs.hardware import Hardware
from gkenap.jobs.network.choice import DRA_DRIVER, Network, network_for, nics_of, uses_whole_machines
from gkenap.jobs.quota import shortfall
from gkenap.jobs.spec import Job
from gkenap.kube.resources import TPU
from gkenap.profile import Profile, StoredFlavor, Team

_GPUDIRECT_GPUS = 8


def network_notes(job: Job, hardware: Hardware, profile: Profile, team: Team) -> list[str]:
    """One line for a job on several machines, and none for any other."""
    if hardware.pods == 1:
        return []
    if hardware.machine.device == TPU and hardware.slices == 1:
        return ["Network: the slice's own interconnect."]
    network = network_for(job, hardware, profile)
    ways = [_way_to_nvlink(network, hardware), "" if network.nics else _way_to_nics(hardware, profile, team)]
    if not uses_whole_machines(job, hardware) and any(ways):
        has_one = network_for(replace(job, gpus=hardware.machine.accelerator_count), hardware, profile) != Network()
        ways = ["A fast one takes all of each machine's GPUs: leave out --gpus.", *([] if has_one else ways)]
    return [" ".join(filter(None, [f"Network: {_describe(network, hardware.machine)}.", *ways]))]


def _describe(network: Network, machine: Machine) -> str:
    nics = _title(machine) if network.nics else "the ordinary Pod network"
    if machine.device == TPU:
        return f"{nics} between slices"
    if network.nics and machine.accelerator_facts.gib_in_image:
        nics += " (if the image has gIB)"
    domain = machine.accelerator_facts.domain_nodes
    return f"NVLink within a domain of {domain} machines, and {nics} between domains" if network.nvlink else nics


def _title(machine: Machine) -> str:
    """The name of the fast network that the machine can have; empty if there is none."""
    if (kind := machine.accelerator_facts.gpudirect) and machine.accelerator_count == _GPUDIRECT_GPUS:
        return f"GPUDirect-{kind.upper()}"
    if not fast_nics(machine):
        return ""
    return f"{fast_nics(machine)} dedicated NICs" if machine.device == TPU else "RDMA"


def _way_to_nvlink(network: Network, hardware: Hardware) -> str:
    if network.nvlink or not hardware.machine.accelerator_facts.domain_nodes:
        return ""
    return f"For NVLink between machines, have {DRA_DRIVER} installed."


def _way_to_nics(hardware: Hardware, profile: Profile, team: Team) -> str:
    machine = hardware.machine
    if not (title := _title(machine)):
        return ""
    faster = [
        flavor
        for flavor in profile.flavors.values()
        if machine.name in flavor.machines and nics_of(flavor, machine) and flavor.topology in ("", hardware.topology)
    ]
    if roomy := next((flavor for flavor in faster if _has_room(flavor, hardware, profile, team)), None):
        return f"For {title}, use {'--node-pool' if roomy.kind == 'pool' else '--compute-class'} {roomy.name}."
    if faster:
        return f"The {faster[0].kind} {faster[0].name} has {title}, but team {team.name} cannot have this much of it."
    if machine.accelerator_facts.gpudirect:
        return f"For {title}, have a pool of {machine.name} added with `gpudirect: true`."
    return f"For {title}, have a class or a pool of {machine.name} added with `rdma: true`."


def _has_room(flavor: StoredFlavor, hardware: Hardware, profile: Profile, team: Team) -> bool:
    most = flavor.quota
    if profile.queueing == "generated":
        most = next((queue.quotas[flavor.name].maximum for queue in team.queues if flavor.name in queue.quotas), most)
    return not shortfall(hardware, most.only([hardware.machine.device or "cpu"]))
