"""The base of the allowance and of listed machines, whose nodes NAP creates from a Pod's own selector."""

from collections.abc import Iterator

from gkenap.catalog import tpu
from gkenap.catalog.machines import Machine
from gkenap.catalog.placement import most_compact, takes_policy
from gkenap.catalog.spot import LONG_WARNING_SECONDS
from gkenap.errors import Problem
from gkenap.flavors.base import SPOT_LABELS, Flavor
from gkenap.flavors.request import NodeRequest, machine_selector
from gkenap.flavors.sizing import shared_capacity
from gkenap.kube import labels
from gkenap.kube.resources import GPU
from gkenap.kube.scheduling import Requirement, Taint


class NapFlavor(Flavor):
    """A flavor in which the job chooses the capacity type and the placement."""

    section = "machine_types"

    def node_selector(self, nodes: NodeRequest) -> dict[str, str]:
        machine, selector = nodes.machine, machine_selector(nodes)
        if machine.device == GPU:
            selector[labels.GPU_DRIVER] = machine.accelerator_facts.gpu_driver
        if machine.arch != "amd64":
            selector[labels.ARCH] = machine.arch
        if nodes.placement_policy:
            selector[labels.PLACEMENT_POLICY] = nodes.placement_policy
        return selector | nodes.zone_selector | self._capacity_selector(nodes)

    def tolerations(self, nodes: NodeRequest) -> list[dict[str, str]]:
        keys = (labels.RESERVATION, labels.RESERVED)
        reserved = [Taint(key, nodes.reservation.name).toleration() for key in keys] if nodes.reservation else []
        return super().tolerations(nodes) + reserved

    def _nodes_to_avoid(self, nodes: NodeRequest) -> list[Requirement]:
        # NAP does not taint a reservation's nodes. The user's own flavors may send the job to one on purpose.
        may_stray = nodes.capacity in (None, "on-demand") and self.profile.queueing != "custom"
        return super()._nodes_to_avoid(nodes) + ([Requirement(labels.RESERVATION, "DoesNotExist")] if may_stray else [])

    def _why_not_shared(self, nodes: NodeRequest) -> str:
        shared = shared_capacity(nodes.machine)
        if (nodes.capacity or "on-demand") != shared or self.queued:
            return f"only {shared} machines of this type are shared" if shared else "its machines are never shared"
        if nodes.placement_policy:
            return "jobs with a placement policy take whole machines"
        return super()._why_not_shared(nodes)

    @property
    def creates_all_nodes(self) -> bool:
        # The user's own flavors may lead to nodes that are there already.
        return self.profile.queueing != "custom"

    def own_policy(self, nodes: NodeRequest) -> str | None:
        return (
            self.workload_policies.get(nodes.topology)
            if nodes.topology
            else next(iter(self.workload_policies.values()), None)
        )

    def request_problems(self, nodes: NodeRequest) -> Iterator[Problem]:
        yield from super().request_problems(nodes)
        machine, when = nodes.machine, nodes.machine.family_facts.workload_policy
        is_multi_host = bool(nodes.topology) and tpu.hosts(machine, nodes.topology) > 1
        needs_policy = when == "always" or (when == "multi-host" and is_multi_host)
        if nodes.placement_policy and not takes_policy(machine):
            yield Problem("--placement-policy", f"NAP cannot place {machine.name} by a policy", "leave it out")
        elif nodes.placement_policy and self.queued and not needs_policy:
            yield Problem("--placement-policy", "cannot be used with queued provisioning", "leave it out")
        elif (
            nodes.placement_policy and machine.family_facts.compact_nodes and not most_compact(machine, nodes.capacity)
        ):
            yield Problem("--placement-policy", f"cannot be used with flex-start on {machine.name}", "leave it out")
        elif needs_policy and not nodes.placement_policy:
            rule = f"is required: {machine.name} needs a workload policy here, and the stack has made none"
            yield Problem("--placement-policy", rule, "name one of the slice's or the domain's shape")

    def _capacity_selector(self, nodes: NodeRequest) -> dict[str, str]:
        if nodes.capacity == "on-demand":
            return {labels.PROVISIONING: "standard"}
        if nodes.capacity == "spot":
            return SPOT_LABELS
        if nodes.capacity == "flex-start":
            # A queued request gets its lease from an annotation of the JobSet.
            seconds = None if self.queued else nodes.lease_seconds
            return {labels.FLEX_START: "true", **({labels.MAX_RUN_DURATION: str(seconds)} if seconds else {})}
        if not (reservation := nodes.reservation):
            return {}
        parts = {
            "name": reservation.name,
            "affinity": "specific",
            "project": reservation.project,
            "blocks": reservation.block,
            "subblocks": reservation.sub_block,
        }
        selector = {f"cloud.google.com/reservation-{part}": value for part, value in parts.items() if value}
        # With a label of ours that is also tolerated, NAP taints the nodes, which keeps hand-written jobs off them.
        return selector | ({labels.RESERVED: reservation.name} if self.creates_all_nodes else {})

    def _may_have_label(self, machine: Machine, key: str, value: str) -> bool:
        if key == labels.ZONE and (zones := self.profile.cluster.zones):
            return value in zones
        return super()._may_have_label(machine, key, value)

    def way_to_long_warning(self, nodes: NodeRequest) -> str:
        for other in self.profile.flavors.values():
            if other.spot_warning_seconds >= LONG_WARNING_SECONDS and nodes.machine.name in other.machines:
                return f"use --compute-class {other.name}" if other.kind == "class" else f"use --node-pool {other.name}"
        return f"have {nodes.machine.name} put in a Spot pool or compute class of the stack"

    def cautions(self, nodes: NodeRequest, hosts: int) -> Iterator[str]:
        for pool in self.profile.flavors.values() if not nodes.reservation else ():
            has_it = pool.kind == "pool" and nodes.machine.name in pool.machines
            if has_it and not pool.prepaid_slots and nodes.capacity in (None, *pool.capacities):
                flag = f"--node-pool {pool.name}"
                yield f"NAP creates its nodes. The static pool {pool.name} has this machine too: {flag}."
