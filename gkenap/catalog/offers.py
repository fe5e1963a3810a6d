"""How each machine is sold, what it boots from, and which GKE versions know it."""

import re
from dataclasses import dataclass
from typing import Literal

from gkenap.catalog.machines import Machine

Capacity = Literal["on-demand", "spot", "reservation", "flex-start"]
CAPACITIES: tuple[Capacity, ...] = ("on-demand", "spot", "reservation", "flex-start")

FLEX_START_SECONDS = range(600, 7 * 86400 + 1)
"""How long a flex-start node may be asked for."""

# Machine types by prefix; the first match counts.
_SOLD_AS: dict[tuple[str, ...], tuple[Capacity, ...]] = {
    ("a4x-",): ("reservation",),
    ("a3-ultragpu", "a4-"): ("spot", "reservation", "flex-start"),
    ("a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g"): ("spot", "flex-start"),
    ("a3-edgegpu", "ct3-", "ct3p-", "ct4p-", "ct5l-"): ("on-demand", "spot", "reservation"),
    ("h4d-",): CAPACITIES,
}
_HYPERDISK_ONLY = (
    *("a3-ultragpu", "a4-", "a4x-", "g4-", "ct6e-", "tpu7x-"),
    *("c4-", "c4a-", "c4d-", "c4n-", "n4-", "n4a-", "n4d-", "m4-", "h4d-"),
)
_NO_HYPERDISK = ("e2-", "n1-", "n2-", "n2d-", "c2-", "c2d-", "t2a-", "t2d-", "a2-", "g2-", "ct5")
_NO_STANDARD_DISK = ("g2-", "a3-", "c3-", "c3d-", "h3-", "z3-", "ct5")
_FIRST_VERSION = {
    r"c4d-.*metal": "1.37.0-gke.4713000",
    r"(c3|c4a)-.*metal": "1.35.3-gke.1389000",
    "c4-": "1.30.3-gke.1225000",
    "c4a-": "1.31.3-gke.1056000",
    "c4d-": "1.32.3-gke.1717000",
    "c4n-": "1.36.0-gke.3009002",
    "n4-": "1.29.3",
    "n4a-": "1.34.1-gke.3403001",
    "n4d-": "1.34.1-gke.2037000",
    "g2-": "1.28.2-gke.1098000",
    "a3-ultragpu": "1.31.4-gke.1183000",
    "a4x-": "1.33.4-gke.1036000",
    "g4-": "1.34.1-gke.1829001",
    "ct3": "1.31",
    "ct[45]": "1.29",
    "ct6e-": "1.32",
    "tpu7x-": "1.34.1-gke.2541000",
    ".*-custom-": "1.33.2-gke.1111000",
}

# The accelerators that the NCCL gIB plugin serves, and the RDMA NICs on each of their machines.
RDMA_NICS = {"nvidia-h200-141gb": 8, "nvidia-b200": 8, "nvidia-gb200": 4}
ASAPD_ACCELERATOR = "nvidia-gb300"
ASAPD_HUGE_PAGES = 4096

RESOURCE_NAME = r"[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?"
"""Of anything in Compute Engine."""
_BLOCK = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_RESERVATION = re.compile(
    r"(?:(?:.*/)?projects/(?P<project>[a-z0-9.:-]+)/(?:zones/(?P<zone>[a-z0-9-]+)/)?reservations/)?"
    rf"(?P<name>{RESOURCE_NAME})"
    rf"(?:/reservationBlocks/(?P<block>{_BLOCK})(?:/reservationSubBlocks/(?P<sub_block>{_BLOCK}))?)?"
)
RESERVATION_FORMS = "NAME or projects/PROJECT/reservations/NAME, then /reservationBlocks/B/reservationSubBlocks/S"


@dataclass(frozen=True)
class Reservation:
    name: str
    project: str = ""
    zone: str = ""
    block: str = ""
    sub_block: str = ""


def parse_reservation(text: str) -> Reservation:
    if match := _RESERVATION.fullmatch(text):
        return Reservation(**match.groupdict(default=""))
    raise ValueError(f"is not a reservation: write {RESERVATION_FORMS} if it has blocks")


def sold_as(machine: Machine) -> tuple[Capacity, ...]:
    for prefixes, capacities in _SOLD_AS.items():
        if machine.instance_type.startswith(prefixes):
            return capacities
    return CAPACITIES if machine.accelerator else ("on-demand", "spot", "reservation")


def boot_disks(machine: Machine) -> tuple[str, ...]:
    """The disk types that the machine boots from, the usual one first."""
    name = machine.instance_type
    if name.startswith(_HYPERDISK_ONLY):
        return ("hyperdisk-balanced",)
    return (
        "pd-balanced",
        "pd-ssd",
        *(() if name.startswith(_NO_STANDARD_DISK) else ("pd-standard",)),
        *(() if name.startswith(_NO_HYPERDISK) else ("hyperdisk-balanced",)),
    )


def first_version(machine: Machine) -> str:
    """The first GKE version whose NAP creates the machine; empty when all do."""
    return next((version for name, version in _FIRST_VERSION.items() if re.match(name, machine.instance_type)), "")


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def is_older(version: str, needed: str) -> bool:
    """Compares as far as `version` goes: "1.35" stands for that minor's newest patch."""
    numbers = version_numbers(version)
    return numbers < version_numbers(needed)[: len(numbers)]
