"""The parts into which a machine is divided. They are halves, quarters and so on, since those leave no gaps."""

from dataclasses import dataclass, field

from gkenap.catalog.allocatable import share_of
from gkenap.catalog.machines import Machine
from gkenap.errors import Problem, Refused
from gkenap.flavors.request import NodeRequest, TooLarge
from gkenap.kube.resources import GPU, Resources, describe_amount

_SMALLEST_SHARE = 64


@dataclass(frozen=True)
class PodSize:
    """What each of a job's Pods requests, and the machine that it is sized for."""

    machine: Machine
    request: Resources
    notes: list[str] = field(default_factory=list)


def shared_capacity(machine: Machine) -> str:
    """The one capacity type in which jobs share the machines of that type that NAP creates; empty if there is none."""
    return next((each for each in ("on-demand", "spot") if each in machine.sold_as), "")


def gpus_for(nodes: NodeRequest, why_whole: str) -> int:
    """The accelerators of each Pod. `why_whole` says why it must take all of a machine's, if it must."""
    machine, most = nodes.machine, nodes.machine.accelerator_count
    if not nodes.gpus:
        return most
    if machine.device != GPU:
        raise Refused(Problem("--gpus", f"is for GPUs, and {machine.name} has none", "leave it out"))
    if nodes.gpus > most:
        rule = f"is {nodes.gpus} for each Pod, but {machine.name} has {most}"
        raise Refused(Problem("--gpus", rule, "leave it out, and count machines with --num-nodes"))
    gpus = next(count for count in range(nodes.gpus, most + 1) if not most % count and (most // count).bit_count() == 1)
    if gpus < most and why_whole:
        rule = f"is {nodes.gpus} of {machine.name}'s {most}, but {why_whole}, or Kueue would admit more than fits"
        other = "leave out --zone" if nodes.zone else "use a smaller machine, a class or a pool"
        raise Refused(Problem("--gpus", rule, f"leave it out, or {other}"))
    return gpus


def share_by_accelerators(nodes: NodeRequest, gpus: int, reserve: Resources) -> PodSize:
    """That many accelerators with their share of the machine. They count the machine, so the rest can be exact."""
    machine, share = nodes.machine, share_of(nodes.machine, gpus, reserve)
    if not nodes.part.fits_in(share):
        raise too_large(nodes.part, share, f"{machine.describe()} for {gpus} of its GPUs", "ask for more --gpus")
    return PodSize(machine, share.replaced(nodes.part), rounding_notes(nodes, gpus))


def share_by_halves(nodes: NodeRequest, room: Resources, *, may_share: bool) -> PodSize:
    """The smallest part of a CPU-only machine that holds the request."""
    parts = 1
    while may_share and parts < _SMALLEST_SHARE and nodes.part.fits_in(room.divided(2 * parts)):
        parts *= 2
    note = f"The request is rounded up to {'the whole' if parts == 1 else f'1/{parts}'} of {nodes.machine.name}."
    return PodSize(nodes.machine, room.divided(parts), [note])


def rounding_notes(nodes: NodeRequest, gpus: int) -> list[str]:
    """What to say if the job gets more GPUs than it asked for."""
    return [f"It gets {gpus} GPUs, since {nodes.gpus} would leave a gap in a machine."] if 0 < nodes.gpus < gpus else []


def too_large(request: Resources, room: Resources, what: str, fix: str = "choose a larger machine") -> Refused:
    """The refusal of a Pod that is larger than the room that it would have."""
    return Refused(
        *(
            TooLarge(
                f"--{name}",
                f"{describe_amount(name, request[name])} is more than the {describe_amount(name, room[name])} "
                f"that GKE and the DaemonSets leave of {what}",
                fix,
            )
            for name in request.lacking_in(room)
        )
    )
