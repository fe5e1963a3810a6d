"""Follows what is installed for nodes' devices, and stands in for the controller of NVIDIA's DRA driver."""

from collections.abc import Callable
from pathlib import Path

from sandbox import devices
from sandbox.api import Api, Watch, dig, key_of

NVIDIA_CHART = str(Path(__file__).with_name("charts") / "nvidia-dra-driver-gpu")
DRA = "/apis/resource.k8s.io/v1"
_SOURCES = (
    "/apis/networking.gke.io/v1/networks",
    "/apis/networking.gke.io/v1/gkenetworkparamsets",
    f"{DRA}/deviceclasses",
    "/apis/apps/v1/daemonsets",
)


class Drivers:
    def __init__(self, api: Api, on_change: Callable[[], None]) -> None:
        self.wiring = devices.Wiring()
        self._api = api
        self._on_change = on_change
        self._sources = [api.watch(path) for path in _SOURCES]
        self._templates = api.watch(f"{DRA}/resourceclaimtemplates")
        self._domains: Watch | None = None
        for watch in self._sources:
            watch.listen(lambda *_: on_change())

    def catch_up(self) -> bool:
        """Gives each ComputeDomain its claim template, and says whether `wiring` has changed."""
        before, self.wiring = self.wiring, devices.wiring_of(*(watch.all() for watch in self._sources))
        if self.wiring.nvidia_plugins:
            self._serve_domains()
        return self.wiring != before

    def _serve_domains(self) -> None:
        # Not watched from the start, since the CRD comes with the driver.
        if self._domains is None:
            self._domains = self._api.watch("/apis/resource.nvidia.com/v1beta1/computedomains")
            self._domains.listen(lambda *_: self._on_change())
        for domain in self._domains.all():
            namespace, template = domain["metadata"]["namespace"], devices.channel_template(domain)
            is_made = self._templates.get(f"{namespace}/{key_of(template)}")
            if not is_made and not dig(domain, "metadata.deletionTimestamp"):
                self._api.create(f"{DRA}/namespaces/{namespace}/resourceclaimtemplates", template)
