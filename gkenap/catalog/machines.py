"""Machine shapes and prices. docs/capacity.md credits the sources of machines.csv."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GPU = "nvidia.com/gpu"
TPU = "google.com/tpu"
PRICE_BASIS = "us-central1 list prices of 2026-07-30"


@dataclass(frozen=True)
class Machine:
    name: str
    instance_type: str
    """Compute Engine's name. It differs from `name` only for a described machine, such as an n1 with GPUs."""
    vcpus: int
    memory_gib: float
    accelerator: str = ""
    """GKE's name, which is both the node label's value and the NAP resource type."""
    accelerator_count: int = 0
    arch: str = "amd64"
    nap: str = "yes"
    """Whether NAP creates it: yes, explicit (only when named), no, or unlisted (not known)."""
    shared_core: bool = False
    local_ssds: int = 0
    usd_hour: float | None = None
    usd_hour_spot: float | None = None

    @property
    def family(self) -> str:
        return self.instance_type.split("-")[0]

    @property
    def device(self) -> str:
        """The extended resource that a Pod requests for the accelerators, if there are any."""
        if not self.accelerator:
            return ""
        return TPU if self.accelerator.startswith("tpu") else GPU

    @property
    def footprint(self) -> dict[str, float]:
        """What one such node takes from the NAP limits."""
        accelerators = {self.accelerator: self.accelerator_count} if self.accelerator else {}
        return {"cpu": self.vcpus, "memory": self.memory_gib, **accelerators}

    def describe(self) -> str:
        accelerators = f"{self.accelerator_count} x {self.accelerator}, " if self.accelerator else ""
        return f"{self.name} ({accelerators}{self.vcpus} vCPUs, {self.memory_gib:g} GiB)"


@cache
def catalog() -> Mapping[str, Machine]:
    with Path(__file__).with_name("machines.csv").open(encoding="utf-8", newline="") as file:
        return {row["machine_type"]: _machine(row) for row in csv.DictReader(file)}


def _machine(row: dict[str, str]) -> Machine:
    return Machine(
        name=row["machine_type"],
        instance_type=row["machine_type"],
        vcpus=int(row["vcpus"]),
        memory_gib=float(row["memory_gib"]),
        accelerator=row["accelerator"],
        accelerator_count=int(row["accelerator_count"] or 0),
        arch=row["arch"],
        nap=row["nap"],
        shared_core=row["shared_core"] == "true",
        local_ssds=int(row["local_ssds"] or 0),
        usd_hour=float(row["usd_hour"]) if row["usd_hour"] else None,
        usd_hour_spot=float(row["usd_hour_spot"]) if row["usd_hour_spot"] else None,
    )
