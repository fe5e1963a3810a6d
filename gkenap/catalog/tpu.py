"""The shapes in which TPU slices come."""

from math import prod

from gkenap.catalog.machines import Machine

_SINGLE_HOST_2D = {1: "1x1", 4: "2x2", 8: "2x4"}
_SINGLE_HOST_3D = {1: "1x1x1", 4: "2x2x1"}
_PODS_2D = ("2x4", "4x4", "4x8", "8x8", "8x16", "16x16")
_MULTI_HOST_2D = {
    "tpu-v3-slice": ("4x4", "4x8", "8x8", "8x16", "16x16", "16x32", "32x32"),
    "tpu-v5-lite-podslice": _PODS_2D,
    "tpu-v6e-slice": _PODS_2D,
}
_USUAL_3D = ("2x2x2", "2x2x4", "2x4x4", "4x4x4", "4x4x8", "4x8x8", "8x8x8", "8x8x16", "8x16x16")
# Past the usual shapes, a three-dimensional slice is a block of 4x4x4 cubes.
_MOST_CUBES = {"tpu-v4-podslice": 64, "tpu-v5p-slice": 140, "tpu7x": 144}
_CHIPS_PER_POD_HOST = 4


def topologies(machine: Machine) -> list[str]:
    """Every slice of these machines. The first of each size is the usual one."""
    count, kind = machine.accelerator_count, machine.accelerator
    single = (_SINGLE_HOST_3D if kind in _MOST_CUBES else _SINGLE_HOST_2D).get(count)
    shapes = [single] if single and kind != "tpu-v3-slice" else []
    if count != _CHIPS_PER_POD_HOST:
        return shapes
    if kind not in _MOST_CUBES:
        return [*shapes, *_MULTI_HOST_2D.get(kind, ())]
    most = _MOST_CUBES[kind]
    blocks = [
        (x, y, z) for x in range(1, most + 1) for y in range(x, most // x + 1) for z in range(y, most // (x * y) + 1)
    ]
    blocks.sort(key=lambda block: (prod(block), block[2]))
    return list(dict.fromkeys([*shapes, *_USUAL_3D, *("x".join(str(4 * side) for side in block) for block in blocks)]))


def chips(topology: str) -> int:
    return prod(int(side) for side in topology.split("x"))


def hosts(machine: Machine, topology: str) -> int:
    return chips(topology) // machine.accelerator_count
