"""The sandbox's nodes against real ones, since the planner is checked against the sandbox."""

import pytest

from gkenap.catalog.allocatable import usable
from gkenap.catalog.machines import catalog
from sandbox import machines
from tests.published_nodes import PUBLISHED


@pytest.mark.parametrize("name", PUBLISHED)
def test_nodes_match_published_ones(name):
    (cpu, memory_kib), tolerance = PUBLISHED[name], {"e2-small": 0.01, "n1-standard-4": 0.005}.get(name, 0.001)
    assert machines.find(name).node_allocatable() == (cpu, pytest.approx(memory_kib * 1024, rel=tolerance))


@pytest.mark.parametrize(
    ("name", "mib"), [("a4x-highgpu-4g", 863482), ("c4a-highmem-72", 560190), ("c4a-standard-72", 276591)]
)
def test_arm_nodes_have_what_the_autoscalers_table_leaves(name, mib):
    assert machines.find(name).node_allocatable()[1] / machines.MIB == pytest.approx(mib, abs=5)


def test_the_planners_largest_pod_fits_every_machine():
    for name, machine in catalog().items():
        room, (cpu, memory) = usable(machine, {}), machines.find(name).allocatable()
        assert room["cpu"] <= cpu, name
        assert room["memory"] * machines.MIB <= memory, name
