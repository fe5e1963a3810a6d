"""The flavor of a compute class, in which GKE chooses among several machines and capacity types."""

from math import ceil, inf

from gkenap.catalog.allocatable import pods_per_machine, share_of, usable
from gkenap.catalog.machines import HARDWARE_LABELS, Machine
from gkenap.catalog.spot import first_with_long_warning
from gkenap.errors import Problem, Refused
from gkenap.flavors.base import Flavor
from gkenap.flavors.request import NodeRequest
from gkenap.flavors.sizing import PodSize, gpus_for, rounding_notes, too_large
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.pods import Pod
from gkenap.kube.resources import GPU, TPU, Resources
from gkenap.kube.scheduling import Requirement


class ClassFlavor(Flavor):
    """A compute class. A slot is one Pod with as many accelerators as the class's smallest machine has."""

    section = "compute_classes"

    @staticmethod
    def node_mark(name: str) -> dict[str, str]:
        """The label, and taint, on the nodes of the class of that name. Its static pools are made with it."""
        return {labels.COMPUTE_CLASS: name}

    def kueue_spec(self) -> Json:
        return {"nodeLabels": self.node_mark(self.name)}

    def node_selector(self, nodes: NodeRequest) -> dict[str, str]:
        # GKE's admission rejects nearly every other selector beside a class.
        return self.node_mark(self.name) | nodes.zone_selector | self._tpu_selector()

    def _tpu_selector(self) -> dict[str, str]:
        """GKE rejects a TPU Pod without these labels, unless a `tpu` priority supplies them. A pool's rule does not."""
        if not (self.topology and self.pools):
            return {}
        first, *others = self.machine_types
        is_one_type = all(other.accelerator == first.accelerator for other in others)
        return {labels.TPU_TOPOLOGY: self.topology} | (first.accelerator_label if is_one_type else {})

    def own_taints(self) -> dict[str, str]:
        return self.node_mark(self.name)

    def _nodes_to_avoid(self, nodes: NodeRequest) -> list[Requirement]:
        types = sorted({machine.accelerator for machine in self.machine_types})
        return [Requirement(labels.TPU_ACCELERATOR, "In", types)] if self._tpu_selector() and len(types) > 1 else []

    @property
    def creates_all_nodes(self) -> bool:
        return not self.pools

    def takes_placement_group(self, nodes: NodeRequest) -> bool:
        # The group is one pool's name, so a second priority could not make its own. Several zones fail outright.
        is_one_choice = len(self.machines) == len(self.capacities) == 1 and len(self.zones) < 2
        return self.creates_all_nodes and is_one_choice and self.profile.queueing != "custom"

    def pod_size(self, nodes: NodeRequest) -> PodSize:
        """A Pod with some of a machine's accelerators gets no more than their share of it, or it strands the rest."""
        machine, reserve, count = (
            nodes.machine,
            self.profile.daemonset_reserve,
            gpus_for(nodes, self._why_not_shared(nodes)),
        )
        shares = {host: share_of(host, count, reserve) for host in self._hosts(count)}
        larger = [host for host in shares if host.accelerator_count > count]
        if larger and (why := self._why_not_shared(nodes)):
            rule = f"a Pod of {count} would take part of {larger[-1].name}, but {why}"
            raise Refused(Problem("--zone", rule, f"leave it out, or use --compute-type {larger[-1].name}"))
        usual = self.default_request
        if nodes.names_machine or nodes.gpus:
            usual = Resources.least(shares[host] for host in [machine, *larger])
        request = usual.replaced(nodes.part)
        stranded = [
            host for host in larger if request.fits_in(usable(host, reserve)) and not request.fits_in(shares[host])
        ]
        if stranded or not any(map(request.fits_in, shares.values())):
            limiting = (
                stranded[0] if stranded else max(shares, key=lambda host: [shares[host][name] for name in nodes.part])
            )
            what = limiting.describe()
            if limiting in larger:
                what = f"the share of {what} that goes with {count}; --compute-type {limiting.name} takes it whole"
            raise too_large(request, shares[limiting], what)
        return PodSize(machine, request, rounding_notes(nodes, count))

    def takes_whole_machine(self, nodes: NodeRequest, request: Resources) -> bool:
        devices = request.get(nodes.machine.device, 0)
        return (
            all(machine.accelerator_count == devices for machine in self.machine_types) if devices else not nodes.part
        )

    def _hosts(self, accelerators: int) -> list[Machine]:
        """Its machines that hold a Pod with that many accelerators."""
        return [host for host in self.machine_types if host.accelerator_count >= accelerators]

    def _spot_choices(self, nodes: NodeRequest, pod: Pod) -> set[bool]:
        return {capacity == "spot" for capacity in self.capacities}

    def _may_have_label(self, machine: Machine, key: str, value: str) -> bool:
        is_rejected = key != labels.ARCH and key in (*HARDWARE_LABELS, labels.SPOT, labels.GPU_DRIVER)
        return not is_rejected and super()._may_have_label(machine, key, value)

    def _is_named_by(self, pod: Pod) -> bool:
        return pod.selector.get(labels.COMPUTE_CLASS) == self.name

    def offers(self, machine: Machine) -> bool:
        return False

    def has_prepaid(self, machine: Machine) -> bool:
        # The job cannot choose among the class's machines, so all of them must have the accelerators that it named.
        kinds = {(each.accelerator, each.accelerator_count) for each in self.machine_types}
        return machine.name in self.prepaid_machines and len(kinds) == 1

    def capacity_for(self, nodes: NodeRequest) -> str | None:
        return None

    def possible_machines(self, nodes: NodeRequest) -> list[Machine]:
        return self.machine_types

    def _capacity_problem(self, nodes: NodeRequest) -> Problem | None:
        is_its_own = [nodes.capacity] == self.capacities and (not nodes.reservation or self.draws_on(nodes.reservation))
        if (is_its_own or not nodes.capacity) and not nodes.placement_policy:
            return None
        rule = f"the class decides the capacity ({', then '.join(self.capacities)}) and placement; GKE rejects both"
        return Problem(
            "--placement-policy" if nodes.placement_policy else "--gke-nap-provisioning", rule, "leave it out"
        )

    def price(self, nodes: NodeRequest, pods: int) -> float | None:
        """The price of the dearest machines that would hold the Pods."""
        capacity, count = "spot" if self.capacities == ["spot"] else None, nodes.gpus or nodes.machine.accelerator_count
        cost = max(
            (host.price(capacity) or inf) * ceil(pods / pods_per_machine(host, count)) for host in self._hosts(count)
        )
        # Only the plan knows which of the machines are always Spot, so its worst case for the class can be lower.
        cost = min(cost, self.usd_hour or inf)
        return None if cost == inf else cost

    def hardware_name(self, nodes: NodeRequest) -> str:
        return self.name

    def describe(self, nodes: NodeRequest, request: Resources) -> str:
        devices = "".join(f" of {count} {name}" for name, count in request.only((GPU, TPU)).items())
        return f"class {self.name}{devices}, {' then '.join(self.capacities)}"

    def way_to_long_warning(self, nodes: NodeRequest) -> str:
        when = f"on GKE {first_with_long_warning('class')} or later"
        return f"have `pulumi up` run while the class {self.name} has no Spot nodes or jobs, {when}"

    def describe_price(self, usd_hour: float) -> str:
        return f"{super().describe_price(usd_hour)} at most"

    def _describe_slots(self) -> str:
        return f"{self.slots} Pods"
