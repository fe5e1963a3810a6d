"""What `--compute-type` may say in place of a machine type: Cluster Toolkit's and xpk's names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gkenap.catalog import tpu
from gkenap.catalog.machines import Machine


@dataclass(frozen=True)
class Meaning:
    machine: Machine
    topology: str | None = None
    nodes: int | None = None


_SIZES = (1, 2, 4, 8)
SHORTHANDS = {
    **{f"l4-{n}": f"g2-standard-{12 * n}" for n in _SIZES},
    **{f"g2-{vcpus}": f"g2-standard-{vcpus}" for vcpus in (4, 8, 12, 16, 24, 32, 48, 96)},
    **{f"rtx-6000-{n}": f"g4-standard-{48 * n}" for n in _SIZES},
    **{f"{gpu}-{n}": f"a2-highgpu-{n}g" for gpu in ("a100", "a100-40gb") for n in _SIZES},
    **{f"a100-80gb-{n}": f"a2-ultragpu-{n}g" for n in _SIZES},
    **{f"{gpu}-{n}": f"a3-highgpu-{n}g" for gpu in ("h100", "h100-80gb") for n in _SIZES},
    "a100-40gb-16": "a2-megagpu-16g",
    "h100-mega-8": "a3-megagpu-8g",
    "h100-mega-80gb-8": "a3-megagpu-8g",
    "h200-8": "a3-ultragpu-8g",
    "h200-141gb-8": "a3-ultragpu-8g",
    "b200-8": "a4-highgpu-8g",
    "gb200-4": "a4x-highgpu-4g",
    "gb300-4": "a4x-maxgpu-4g-metal",
    "v5p-4": "ct5p-hightpu-4t",
    "tpu7x": "tpu7x-standard-4t",
}
# The number in Google's names counts cores, two a chip, except on v5e and v6e, where it counts chips.
_TPU_GENERATIONS = {
    "v3": (("ct3", "ct3p"), 2),
    "v4": (("ct4p",), 2),
    "v5p": (("ct5p",), 2),
    "tpu7x": (("tpu7x",), 2),
    "v5e": (("ct5lp",), 1),
    "v5litepod": (("ct5lp",), 1),
    "v6e": (("ct6e",), 1),
}


def meanings(text: str, machines: Mapping[str, Machine]) -> list[Meaning]:
    """What the text can stand for, the likeliest first: `v6e-8` is one 8-chip host, or else two of 4."""
    name = text.strip().lower()
    if machine := machines.get(name) or machines.get(SHORTHANDS.get(name, "")):
        return [Meaning(machine)]
    stem, _, size = name.rpartition("-")
    if stem in _TPU_GENERATIONS and re.fullmatch(r"\d{1,5}(x\d{1,4})*", size):
        return _slices(stem, size, machines)
    if stem in machines and not machines[stem].accelerator and re.fullmatch(r"[1-9]\d{0,5}", size):
        return [Meaning(machines[stem], nodes=int(size))]
    having = [machine for machine in machines.values() if name and machine.accelerator == name]
    return [Meaning(machine) for machine in sorted(having, key=lambda m: (m.accelerator_count, m.vcpus))]


def _slices(generation: str, size: str, machines: Mapping[str, Machine]) -> list[Meaning]:
    families, units_per_chip = _TPU_GENERATIONS[generation]
    found = []
    for machine in sorted((m for m in machines.values() if m.family in families), key=lambda m: -m.accelerator_count):
        for shape in tpu.topologies(machine):
            if size in (shape, str(tpu.chips(shape) * units_per_chip)):
                found.append(Meaning(machine, shape))
                break
    return found
