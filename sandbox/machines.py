"""Compute Engine's machines as GKE presents them. Only the figures are shared with the product, never code."""

import csv
import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

MIB, GIB = 2**20, 2**30
NVLINK_TOPOLOGY, NVLINK_HOSTS = "1x72", 18  # one rack of A4X machines

# The most vCPUs that an n1 machine may have, by the type and number of the GPUs attached to it.
_ATTACHABLE = {
    "nvidia-tesla-t4": {1: 48, 2: 48, 4: 96},
    "nvidia-tesla-p4": {1: 24, 2: 48, 4: 96},
    "nvidia-tesla-v100": {1: 12, 2: 24, 4: 48, 8: 96},
    "nvidia-tesla-p100": {1: 16, 2: 32, 4: 64},
}
_NEVER_ON_DEMAND = ("a3-ultragpu", "a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g", "a4-", "a4x-")
_NEVER_FLEX = ("a3-edgegpu", "ct3-", "ct3p-", "ct4l-", "ct4p-", "ct5l-")
_FLAT_TOPOLOGIES = ("1x1", "2x2", "2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
# By GiB, what the kernel keeps: the autoscaler's tables for COS. The product has formulas for them instead.
_KERNEL_MIB = {
    "amd64": {2: 78, 4: 177, 8: 247, 16: 388, 32: 669, 64: 1231, 128: 2259, 256: 4222, 1922: 30886},
    "arm64": {4: 178, 16: 412, 64: 1350, 192: 3757},
}
# What GKE has reserved in all at each size where its rate changes, and at one size beyond: by CPUs, and by MiB.
_RESERVED_MILLIS = {1: 60, 2: 70, 4: 80, 404: 1080}
_RESERVED_MIB = {4000: 1000, 8000: 1800, 16000: 2600, 128000: 9320, 228000: 11320}
_EVICTION_MIB = 100


@dataclass(frozen=True)
class Machine:
    name: str
    vcpus: int
    memory_gib: float
    accelerator: str
    accelerators: int
    arch: str
    nap: str
    shared_core: bool
    local_ssds: int
    price: float

    @property
    def family(self) -> str:
        return self.name.partition("-")[0]

    @property
    def is_tpu(self) -> bool:
        return self.accelerator.startswith("tpu")

    @property
    def threads(self) -> int:
        # GKE runs this one machine with a single thread on each core.
        return 180 if self.name == "ct6e-standard-8t" else self.vcpus

    @property
    def autoscales(self) -> bool:
        return not self.name.startswith("a4x-maxgpu")

    def sold_as(self, capacity: str) -> bool:
        if self.family == "a4x":
            return capacity == "reservation"
        if capacity == "reservation":
            return not self.name.startswith(("a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g"))
        return not self.name.startswith({"on-demand": _NEVER_ON_DEMAND, "flex-start": _NEVER_FLEX}.get(capacity, ()))

    def against_limits(self) -> dict[str, float]:
        usage = {"cpu": self.vcpus, "memory": self.memory_gib}
        return usage | ({self.accelerator: self.accelerators} if self.accelerator else {})

    def memory_capacity(self) -> int:
        """Bytes left after the kernel's share."""
        return int(self.memory_gib * 1024 - _read_off(_KERNEL_MIB[self.arch], self.memory_gib)) * MIB

    def node_allocatable(self) -> tuple[int, int]:
        """The millicores and bytes that a node of GKE would report."""
        cpu = 1060 if self.shared_core and self.family == "e2" else _read_off(_RESERVED_MILLIS, self.threads)
        memory = max(255, _read_off(_RESERVED_MIB, self.memory_gib * 1024))
        return self.threads * 1000 - cpu, self.memory_capacity() - (memory + _EVICTION_MIB) * MIB

    def allocatable(self) -> tuple[int, int]:
        """Millicores and bytes for users' Pods. GKE's own DaemonSets do not run here, so their share is taken off."""
        cpu, memory = self.node_allocatable()
        agents_cpu, agents_memory = (534, 706) if self.accelerator else (384, 626)
        return max(0, cpu - agents_cpu), max(0, memory - agents_memory * MIB)


def _read_off(curve: dict[int, int], size: float) -> int:
    """The value on straight lines through the points, the last of which goes on for ever. It is rounded down."""
    lines = list(pairwise({0: 0, **curve}.items()))
    (left, low), (right, high) = next((line for line in lines if size <= line[1][0]), lines[-1])
    return int(low + (high - low) * (size - left) // (right - left))


def storage(disk_gib: int, local_ssds: int) -> tuple[int, int]:
    """Capacity and allocatable bytes of ephemeral storage."""
    size = 375 * local_ssds or disk_gib
    reserved = min(25 + 25 * local_ssds, 100) if local_ssds else min(size / 2, 6 + 0.35 * size, 100)
    capacity = size * 98831908 * 1024 // 100
    return capacity, int(capacity * 0.9 - reserved * GIB)


@cache
def catalog() -> dict[str, Machine]:
    """Every machine type, the smallest and cheapest first."""
    with (Path(__file__).parent.parent / "gkenap/catalog/machines.csv").open() as file:
        machines = [
            Machine(
                name=row["machine_type"],
                vcpus=int(row["vcpus"]),
                memory_gib=float(row["memory_gib"]),
                accelerator=row["accelerator"],
                accelerators=int(row["accelerator_count"] or 0),
                arch=row["arch"],
                nap=row["nap"],
                shared_core=row["shared_core"] == "true",
                local_ssds=int(row["local_ssds"] or 0),
                price=float(row["usd_hour"] or math.inf),
            )
            for row in csv.DictReader(file)
        ]
    return {m.name: m for m in sorted(machines, key=lambda m: (m.accelerators, m.price, m.vcpus, m.memory_gib))}


def find(name: str) -> Machine | None:
    """A catalog machine, or a custom one such as n2-custom-6-24576."""
    family, custom, shape = name.partition("custom-")
    vcpus, _, mib = shape.removesuffix("-ext").partition("-")
    if custom and vcpus.isdigit() and mib.isdigit():
        name = name if family else f"n1-{name}"
        return Machine(name, int(vcpus), int(mib) / 1024, "", 0, "amd64", "explicit", False, 0, math.inf)
    return catalog().get(name)


def creatable(name: str = "", family: str = "", accelerator: str = "") -> list[Machine]:
    """What NAP may choose from. Each argument that is given narrows the choice."""
    if name:
        machines = [m for m in (find(name),) if m and m.nap != "no"]
    else:
        machines = [m for m in catalog().values() if m.nap == "yes"]
    if accelerator in _ATTACHABLE:
        machines = [
            replace(m, accelerator=accelerator, accelerators=count)
            for count, most in _ATTACHABLE[accelerator].items()
            for m in machines
            if m.family == "n1" and m.vcpus <= most
        ]
    return [m for m in machines if family in ("", m.family) and accelerator in ("", m.accelerator)]


def slice_hosts(machine: Machine, topology: str) -> int:
    """How many of these machines make up a TPU slice, or 0 if they cannot."""
    sides = [int(side) if side.isdigit() else 0 for side in topology.split("x")]
    if machine.family in ("ct4p", "ct5p", "tpu7x"):
        cubes = len(sides) == 3 and all(side % 4 == 0 for side in sides)
        valid = cubes or topology in ("1x1x1", "2x2x1", "2x2x2", "2x2x4", "2x4x4")
    else:
        valid = topology in _FLAT_TOPOLOGIES or (machine.family == "ct3p" and topology in ("16x32", "32x32"))
    hosts, spare = divmod(math.prod(sides), machine.accelerators)
    joinable = machine.accelerators == 4 and not machine.accelerator.endswith("-device")
    return hosts if valid and not spare and (hosts == 1 or joinable) else 0
