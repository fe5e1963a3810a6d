"""Flavors: the kinds of hardware that each have a quota.

Each kind is one class, which gives both what Kueue is told about the flavor and what a Pod must say to get it. A job
runs only on the hardware that it is charged for as long as the two agree.
"""

from gkenap.flavors.allowance import Allowance
from gkenap.flavors.base import Flavor
from gkenap.flavors.compute_class import ClassFlavor
from gkenap.flavors.listed import ListedFlavor
from gkenap.flavors.pool import PoolFlavor
from gkenap.flavors.request import NodeRequest, TooLarge
from gkenap.flavors.sizing import PodSize
from gkenap.profile import Profile

__all__ = [
    "KINDS",
    "Allowance",
    "ClassFlavor",
    "Flavor",
    "ListedFlavor",
    "NodeRequest",
    "PodSize",
    "PoolFlavor",
    "TooLarge",
    "flavors_of",
]

KINDS: dict[str, type[Flavor]] = {
    "general": Allowance,
    "machine": ListedFlavor,
    "class": ClassFlavor,
    "pool": PoolFlavor,
}
"""The class for each `kind` that a Profile stores."""


def flavors_of(profile: Profile) -> dict[str, Flavor]:
    """The Profile's flavors by name, each with the behaviour of its kind."""
    return {name: KINDS[stored.kind](**vars(stored), profile=profile) for name, stored in profile.flavors.items()}
