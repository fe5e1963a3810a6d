"""The base of add-ons that are a DaemonSet on the nodes of certain accelerators."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from gkenap.addons.base import Addon, CheckResult, PlannedHardware
from gkenap.catalog.families import Accelerator
from gkenap.catalog.machines import Machine, machine_types_with
from gkenap.errors import Problem
from gkenap.kube.fields import Json, merged
from gkenap.kube.scheduling import Requirement, required_affinity
from gkenap.manifests import shipped

if TYPE_CHECKING:
    from gkenap.config.model import AddonSettings  # noqa: F401 (named in quotes below)


class DaemonSetAddon(Addon["AddonSettings"]):
    """The DaemonSet in manifests/NAME.yaml. The pin's `url` is its image."""

    # A node that is slow to run it must not fail someone's `up`.
    waits_for_rollout = False

    @classmethod
    @abstractmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        """Whether it runs on the machines with that accelerator."""

    def served(self, machines: Sequence[Machine]) -> list[Machine]:
        """Those of the machines that it runs on."""
        return [machine for machine in machines if self.serves(machine.accelerator_facts)]

    def check(self, hardware: PlannedHardware) -> Iterator[CheckResult]:
        if self.is_installed and not self.served(hardware.machines):
            rule = f"is true, but the stack has no machine that it serves ({machine_types_with(self.serves)})"
            yield Problem(f"{self.name}.install", rule, "add such a machine, or set it to false")

    def daemon_set(self, nodes: Mapping[str, Sequence[str]], suffix: str = "") -> Json:
        """The DaemonSet, for the nodes that have one of these values for each of these labels."""
        body = shipped(self.name)[0]
        name = body["metadata"]["name"] + suffix
        affinity = required_affinity(*(Requirement(key, "In", values) for key, values in nodes.items()))
        app = {"app.kubernetes.io/name": name}
        template = {"metadata": {"labels": app}, "spec": {"affinity": affinity}}
        spec = {"selector": {"matchLabels": dict(app)}, "template": template}
        return merged(body, {"metadata": {"name": name}, "spec": spec})
