"""Amounts of CPU, memory and devices: their one type, its arithmetic, and Kubernetes' way of writing them."""

import re
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import Any

GPU = "nvidia.com/gpu"
TPU = "google.com/tpu"

_SUFFIXES = {
    "": Fraction(1),
    **{suffix: Fraction(1, 1000**power) for power, suffix in enumerate("mun", 1)},
    **{suffix: Fraction(1000**power) for power, suffix in enumerate("kMGTPE", 1)},
    **{f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)},
}
_SCALE = {"cpu": Fraction(1000), "memory": Fraction(1, 2**20)}


class Resources(dict[str, int]):
    """Amounts by Kubernetes resource name: `cpu` in millicores, `memory` in MiB, anything else as a count.

    A request, a node's room and a quota are all of this type. A resource that is left out counts as zero.
    """

    @classmethod
    def parse(cls, quantities: Mapping[str, Any] | None) -> "Resources":
        """From Kubernetes' quantities. Raises ValueError for one that is malformed."""
        return cls({name: parse_amount(name, quantity) for name, quantity in (quantities or {}).items()})

    @classmethod
    def read(cls, quantities: Mapping[str, Any]) -> "Resources":
        """From Kubernetes' quantities, without those that are malformed."""
        found = cls()
        for name, quantity in quantities.items():
            with suppress(ValueError):
                found[name] = parse_amount(name, quantity)
        return found

    @classmethod
    def least(cls, several: Iterable[Mapping[str, int]]) -> "Resources":
        """The smallest amount of each resource that the first of them has."""
        first, *rest = several
        return cls({name: min([amount, *(other.get(name, 0) for other in rest)]) for name, amount in first.items()})

    @classmethod
    def most(cls, several: Iterable[Mapping[str, int]]) -> "Resources":
        """The largest amount of each resource that any of them has."""
        found = cls()
        for amounts in several:
            found.update({name: max(amount, found.get(name, amount)) for name, amount in amounts.items()})
        return found

    def quantities(self) -> dict[str, str]:
        """The amounts as Kubernetes writes them."""
        return {name: to_quantity(name, amount) for name, amount in self.items()}

    def __add__(self, other: Mapping[str, int]) -> "Resources":
        return Resources({name: self.get(name, 0) + other.get(name, 0) for name in {**self, **other}})

    def __sub__(self, other: Mapping[str, int]) -> "Resources":
        return self + {name: -amount for name, amount in other.items()}

    def replaced(self, other: Mapping[str, int]) -> "Resources":
        """These amounts, with the other's in their place where it has any."""
        return Resources({**self, **other})

    def charged(self, pods: int = 1) -> "Resources":
        """What Kueue charges for so many Pods with this request: it counts the Pods too."""
        return self.replaced({"pods": 1}).scaled(pods)

    def only(self, names: Container[str]) -> "Resources":
        """The amounts of these resources alone."""
        return Resources({name: amount for name, amount in self.items() if name in names})

    def scaled(self, times: int) -> "Resources":
        return Resources({name: amount * times for name, amount in self.items()})

    def divided(self, parts: int, *, round_up: bool = False) -> "Resources":
        """One of that many equal parts."""
        return Resources({name: -(-amount // parts) if round_up else amount // parts for name, amount in self.items()})

    def lacking_in(self, room: Mapping[str, int]) -> list[str]:
        """The resources of which the room has too little."""
        return [name for name, amount in self.items() if amount > max(room.get(name, 0), 0)]

    def fits_in(self, room: Mapping[str, int]) -> bool:
        return not self.lacking_in(room)

    def scarcest_in(self, room: Mapping[str, int]) -> str:
        """The resource that runs out first as copies are added, a device in a tie. Empty if nothing is asked for."""
        asked = [name for name, amount in self.items() if amount > 0]
        return min(asked, key=lambda name: (room.get(name, 0) // self[name], name in _SCALE), default="")

    def count_in(self, room: Mapping[str, int]) -> int:
        """How many copies fit in the room. A request for nothing counts as fitting once."""
        name = self.scarcest_in(room)
        return max(room.get(name, 0) // self[name], 0) if name else 1

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: Any) -> Any:
        from pydantic_core import core_schema  # Only the stack's side has pydantic loaded.

        return core_schema.no_info_after_validator_function(cls, handler(dict[str, int]))


def parse_amount(resource: str, quantity: object) -> int:
    """A quantity such as `500m` or `4Gi`, in the unit that `Resources` uses, rounded up."""
    amount = _amount(resource, str(quantity).strip())
    if amount is None:
        raise ValueError(f"{quantity!r} is not a quantity, such as 2, 500m or 16Gi")
    return amount


@lru_cache(1024)
def _amount(resource: str, quantity: str) -> int | None:
    match = re.fullmatch(r"\+?((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)([a-zA-Z]*)", quantity)
    if not match or match[2] not in _SUFFIXES:
        return None
    return ceil(Fraction(match[1]) * _SUFFIXES[match[2]] * _SCALE.get(resource, 1))


def to_quantity(resource: str, amount: int) -> str:
    """An amount in the form that the API server stores, so that a refresh finds no difference."""
    if resource == "cpu" and amount % 1000:
        return f"{amount}m"
    value, base, suffixes = amount // 1000 if resource == "cpu" else amount, 1000, ["", "k", "M", "G"]
    if resource == "memory" and amount:
        base, suffixes = 1024, ["Mi", "Gi", "Ti", "Pi"]
    while value and value % base == 0 and len(suffixes) > 1:
        value, suffixes = value // base, suffixes[1:]
    return f"{value}{suffixes[0]}"


def describe_amount(resource: str, amount: int) -> str:
    """An amount for people to read: `3.92 CPUs`, `13 GiB`, `8 nvidia.com/gpu`."""
    if resource == "cpu":
        return f"{round(amount / 1000, 2):.10g} CPUs"
    if resource == "memory":
        return f"{round(amount / 1024, 1):.10g} GiB"
    return f"{amount} {resource}"
