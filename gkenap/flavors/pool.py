"""The flavor of a static node pool that belongs to no compute class."""

from collections.abc import Iterator

from gkenap.catalog.machines import Machine
from gkenap.errors import Problem
from gkenap.flavors.base import Flavor
from gkenap.flavors.request import NodeRequest, machine_selector
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.pods import Pod
from gkenap.kube.resources import Resources, describe_amount


class PoolFlavor(Flavor):
    """A static pool. Its slots are its nodes."""

    section = "node_pools"

    @staticmethod
    def node_mark(name: str) -> dict[str, str]:
        """The label, and taint, that the nodes of the pool of that name are made with."""
        return {labels.POOL: name}

    def kueue_spec(self) -> Json:
        return {"nodeLabels": {labels.NODE_POOL: self.name}}

    def node_selector(self, nodes: NodeRequest) -> dict[str, str]:
        # GKE calls a Pod misconfigured that tolerates flex-start without selecting it.
        flex_start = {labels.FLEX_START: "true"} if nodes.capacity == "flex-start" else {}
        return machine_selector(nodes) | {labels.NODE_POOL: self.name} | nodes.zone_selector | flex_start

    def own_taints(self) -> dict[str, str]:
        return self.node_mark(self.name)

    def _may_have_label(self, machine: Machine, key: str, value: str) -> bool:
        return value == self.name if key == labels.POOL else super()._may_have_label(machine, key, value)

    def _is_named_by(self, pod: Pod) -> bool:
        return pod.selector.get(labels.NODE_POOL) == self.name

    def _capacity_problem(self, nodes: NodeRequest) -> Problem | None:
        if (problem := super()._capacity_problem(nodes)) or not nodes.reservation or self.draws_on(nodes.reservation):
            return problem
        rule = f"is for NAP, and {self.name} is a static pool"
        return Problem("--gke-nap-reservation", rule, f"use --node-pool {self.name} alone")

    def cautions(self, nodes: NodeRequest, hosts: int) -> Iterator[str]:
        if nodes.placement_policy:
            yield f"--placement-policy has no effect here: the pool {self.name} has its own placement."

    def describe_limit(self, resource: str, machine: Machine) -> tuple[str, str]:
        amount = describe_amount(resource, self.quota[resource])
        has = f"the pool {self.name} has {amount} in {self.slots} machines, and a job stays in one pool"
        return has, f"{self.section}.{self.name} made larger"

    def describe(self, nodes: NodeRequest, request: Resources) -> str:
        return f"{super().describe(nodes, request)}, pool {self.name}"
