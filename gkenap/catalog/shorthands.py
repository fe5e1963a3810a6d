"""What `--compute-type` may say in place of a machine type."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from gkenap.catalog import tpu
from gkenap.catalog.families import accelerators
from gkenap.catalog.machines import Machine


@dataclass(frozen=True)
class MachineChoice:
    """A machine type that a name stands for, with the slice or the number of machines if the name says that too."""

    machine: Machine
    topology: str | None = None
    nodes: int | None = None


@cache
def shorthands() -> Mapping[str, str]:
    """The machine type for each shorthand."""
    return {
        name: machine_type
        for accelerator in accelerators().values()
        for machine_type, names in accelerator.shorthands.items()
        for name in names
    }


def machine_choices(text: str, machines: Mapping[str, Machine]) -> list[MachineChoice]:
    """What the text can stand for, the likeliest first: `v6e-8` is one 8-chip host, or else two of 4."""
    name = text.strip().lower()
    if machine := machines.get(name) or machines.get(shorthands().get(name, "")):
        return [MachineChoice(machine)]
    stem, _, size = name.rpartition("-")
    if (of_generation := _of_generation(stem, machines)) and re.fullmatch(r"\d{1,5}(x\d{1,4})*", size):
        return _slices(of_generation, size)
    if stem in machines and not machines[stem].accelerator and re.fullmatch(r"[1-9]\d{0,5}", size):
        return [MachineChoice(machines[stem], nodes=int(size))]
    having = [machine for machine in machines.values() if name and machine.accelerator == name]
    return [MachineChoice(machine) for machine in sorted(having, key=lambda m: (m.accelerator_count, m.vcpus))]


def slice_sizes(generation: str, machines: Mapping[str, Machine]) -> list[int]:
    """The numbers that can follow a TPU generation in a slice's name, as 16 in `v6e-16`. Empty for any other word."""
    hosts = _of_generation(generation, machines)
    return sorted({_size(machine, shape) for machine in hosts for shape in tpu.topologies(machine)})


def _of_generation(generation: str, machines: Mapping[str, Machine]) -> list[Machine]:
    return [machine for machine in machines.values() if generation in machine.accelerator_facts.generation]


def _size(machine: Machine, shape: str) -> int:
    return tpu.chips(shape) * machine.accelerator_facts.units_per_chip


def _slices(machines: list[Machine], size: str) -> list[MachineChoice]:
    found = []
    for machine in sorted(machines, key=lambda m: -m.accelerator_count):
        for shape in tpu.topologies(machine):
            if size in (shape, str(_size(machine, shape))):
                found.append(MachineChoice(machine, shape))
                break
    return found
