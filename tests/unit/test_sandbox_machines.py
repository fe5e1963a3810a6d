"""The sandbox's nodes against real ones, since the planner is checked against the sandbox."""

import pytest

from gkenap.catalog.allocatable import usable
from gkenap.catalog.machines import catalog
from sandbox import machines


# Allocatable millicores and KiB, as real nodes have reported them.
@pytest.mark.parametrize(
    ("name", "cpu", "memory_kib", "tolerance"),
    [
        ("e2-small", 940, 1397472, 0.01),
        ("n1-standard-4", 3920, 12699980, 0.005),
        ("n2-standard-4", 3920, 13591652, 0.0001),
        ("a2-highgpu-1g", 11900, 80403000, 0.001),
        ("a3-highgpu-8g", 207410, 1885812064, 0.001),
        ("tpu7x-standard-4t", 223370, 963544096, 0.001),
    ],
)
def test_nodes_match_published_ones(name, cpu, memory_kib, tolerance):
    assert machines.find(name).node_allocatable() == (cpu, pytest.approx(memory_kib * 1024, rel=tolerance))


def test_the_planners_largest_pod_fits_every_machine():
    for name, machine in catalog().items():
        room, (cpu, memory) = usable(machine, {}), machines.find(name).allocatable()
        assert room["cpu"] <= cpu, name
        assert room["memory"] * machines.MIB <= memory, name
