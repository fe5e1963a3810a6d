"""What machines take from NAP's limits, which count whole machines across the cluster."""

from collections.abc import Iterable, Mapping

from gkenap.kube.resources import GPU, TPU, Resources

Footprint = Mapping[str, float]
"""Amounts by NAP resource type: vCPUs, GiB, GPUs or TPU chips."""

LIMIT_UNITS = {"cpu": "vCPUs", "memory": "GiB"}
REQUEST_UNITS = {"cpu": 1000, "memory": 1024}
"""How many of the units of `Resources` make one of a limit's."""


def total(claims: Iterable[tuple[Footprint, float]]) -> dict[str, float]:
    """The sum of the footprints, each taken that many times."""
    amounts: dict[str, float] = {}
    for footprint, times in claims:
        for resource, amount in footprint.items():
            amounts[resource] = round(amounts.get(resource, 0) + amount * times, 6)
    return amounts


def exceeded(limits: Footprint, used: Footprint, added: Footprint) -> list[str]:
    """The limits that adding a footprint to what is used would break. A resource with no limit breaks none."""
    after = total([(used, 1), (added, 1)])
    return [resource for resource in added if resource in limits and after[resource] > limits[resource]]


def requestable(limits: Mapping[str, int]) -> Resources:
    """NAP's limits as Kueue counts: each accelerator by its own name, and all GPUs and all TPUs together."""
    return Resources(
        {
            **limits,
            **{name: limits.get(name, 0) * scale for name, scale in REQUEST_UNITS.items()},
            GPU: sum(maximum for name, maximum in limits.items() if name.startswith("nvidia")),
            TPU: sum(maximum for name, maximum in limits.items() if name.startswith("tpu")),
        }
    )
