"""The ways in which Compute Engine sells machines, and the names of its reservations."""

import re
from dataclasses import dataclass
from typing import Literal

Capacity = Literal["on-demand", "spot", "reservation", "flex-start"]
CAPACITIES: tuple[Capacity, ...] = ("on-demand", "spot", "reservation", "flex-start")
FLEX_START_SECONDS = range(600, 7 * 86400 + 1)
"""How long a flex-start node may be asked for."""

RESOURCE_NAME = r"[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?"
"""The name of anything in Compute Engine."""
_BLOCK = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_RESERVATION = (
    r"(?:(?:.*/)?projects/(?P<project>[a-z0-9.:-]+)/(?:zones/(?P<zone>[a-z0-9-]+)/)?reservations/)?"
    rf"(?P<name>{RESOURCE_NAME})"
    rf"(?:/reservationBlocks/(?P<block>{_BLOCK})(?:/reservationSubBlocks/(?P<sub_block>{_BLOCK}))?)?"
)
_RESERVATION_FORMS = "NAME or projects/PROJECT/reservations/NAME, then /reservationBlocks/B/reservationSubBlocks/S"


@dataclass(frozen=True)
class Reservation:
    """A reservation's path, taken apart. A part that the path leaves out is empty."""

    name: str
    project: str = ""
    zone: str = ""
    block: str = ""
    sub_block: str = ""

    @property
    def path(self) -> str:
        """Its name as GKE's API takes it, which is without the zone."""
        parts = [
            f"projects/{self.project}/reservations/{self.name}" if self.project else self.name,
            *(["reservationBlocks", self.block] if self.block else []),
            *(["reservationSubBlocks", self.sub_block] if self.sub_block else []),
        ]
        return "/".join(parts)


def parse_reservation(text: str) -> Reservation:
    """The reservation that a name or a path stands for. Raises ValueError if it is neither."""
    if match := re.fullmatch(_RESERVATION, text):
        return Reservation(**match.groupdict(default=""))
    raise ValueError(f"is not a reservation: write {_RESERVATION_FORMS} if it has blocks")
