"""What a job asks of a flavor's nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gkenap.catalog.machines import Machine
from gkenap.catalog.offers import Reservation
from gkenap.errors import Problem
from gkenap.kube import labels
from gkenap.kube.resources import TPU, Resources
from gkenap.profile import region_of


class TooLarge(Problem):
    """A problem that a smaller request may not have. The fix given here is the other way out."""


@dataclass(frozen=True)
class NodeRequest:
    """What a job asks of the nodes of a flavor."""

    machine: Machine
    """For a class, the machine type that the job names, or else the class's smallest."""
    names_machine: bool = True
    part: Resources = field(default_factory=Resources)
    """The CPU and memory of each Pod, where the job wants less than the machine."""
    capacity: str | None = None
    reservation: Reservation | None = None
    placement_policy: str | None = None
    zone: str = ""
    gpus: int = 0
    """Those of each Pod, where the job does not just take the machine's."""
    topology: str = ""
    lease_seconds: int | None = None
    """How long flex-start nodes are needed, if the job has a time limit."""

    @property
    def is_part_of_gpus(self) -> bool:
        return 0 < self.gpus < self.machine.accelerator_count

    @property
    def zone_selector(self) -> dict[str, str]:
        return {labels.ZONE: self.zone} if self.zone else {}


def machine_selector(nodes: NodeRequest) -> dict[str, str]:
    """The part of a selector that names the machine type."""
    machine = nodes.machine
    return machine.type_labels | ({labels.TPU_TOPOLOGY: nodes.topology} if machine.device == TPU else {})


def zone_problem(nodes: NodeRequest, owner: str, zones: Sequence[str], region: str) -> Problem | None:
    """Why the zone that a job names has no nodes for it. `zones` are the owner's, and empty if any of the region is."""
    zone = nodes.zone
    if nodes.reservation and nodes.reservation.zone not in ("", zone):
        return Problem("--zone", f"is {zone}, but the reservation is in {nodes.reservation.zone}", "leave it out")
    if zones and zone not in zones:
        rule = f"is {zone}, but {owner} has nodes only in {', '.join(zones)}"
        return Problem("--zone", rule, f"use --zone {zones[0]}, or leave it out")
    if region and region_of(zone) != region:
        return Problem("--zone", f"is {zone}, but the cluster is in {region}", "use one of its zones")
    return None
