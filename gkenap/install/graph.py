"""A dependency graph over object identities."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from gkenap.kube.objects import Key


class Graph:
    """Which objects each object needs."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.needs: dict[Key, set[Key]] = {key: set() for key in keys}

    def add(self, key: Key, needed: Iterable[Key]) -> None:
        """Makes an object need others. One that is not in the graph is taken to be in the cluster already."""
        self.needs.setdefault(key, set()).update(each for each in needed if each in self.needs and each != key)

    def closure(self, keys: Iterable[Key]) -> set[Key]:
        """The keys, and all that must be ready before them."""
        found, pending = set(), list(keys)
        while pending:
            key = pending.pop()
            if key not in found:
                found.add(key)
                pending.extend(self.needs[key])
        return found

    def add_where_possible(self, keys: Iterable[Key], needed: Key) -> None:
        """Puts the keys after `needed`, except those that it needs itself."""
        earlier = self.closure([needed])
        for key in keys:
            if key not in earlier:
                self.needs[key].add(needed)

    def stages(self) -> list[list[Key]]:
        """The objects in stages, each of which needs only earlier ones. Raises graphlib.CycleError."""
        sorter = TopologicalSorter({key: sorted(self.needs[key]) for key in sorted(self.needs)})
        sorter.prepare()
        stages = []
        while sorter.is_active():
            stages.append(sorted(sorter.get_ready()))
            sorter.done(*stages[-1])
        return stages
