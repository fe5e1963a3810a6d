"""The bases of the add-ons that pools with `gpudirect: true` need."""

from collections.abc import Iterator
from typing import ClassVar

from gkenap.addons.base import CheckResult, InstallContext, PlannedHardware
from gkenap.addons.daemon_set import DaemonSetAddon
from gkenap.catalog.families import Accelerator
from gkenap.catalog.gpudirect_pod import SIDECAR_VERSIONS
from gkenap.errors import Problem
from gkenap.kube import labels
from gkenap.profile import StoredFlavor
from gkenap.sources.kube_yaml import Document


class GpuDirectAddon(DaemonSetAddon):
    """A DaemonSet for each GPUDirect pool, so that adding or removing a pool restarts nothing on the others."""

    purpose = "for GPUDirect"

    def is_needed_by(self, flavor: StoredFlavor) -> bool:
        return bool(flavor.gpudirect)

    def check(self, hardware: PlannedHardware) -> Iterator[CheckResult]:
        if self.settings.install and not self.is_existing and not self.dependents:
            rule = "is true, but no pool that it serves has `gpudirect: true`"
            yield Problem(f"{self.name}.install", rule, "remove it: it comes by itself with such a pool")
        else:
            yield from super().check(hardware)

    def objects(self, context: InstallContext) -> Iterator[Document]:
        for pool in self.dependents:
            yield Document(self.daemon_set({labels.NODE_POOL: [pool.name]}, f"-{pool.name}"), self.name)


class PluginInstaller(GpuDirectAddon):
    """The installer of one kind of GPUDirect's NCCL plugin."""

    kind: ClassVar[str]
    """As in the catalog."""

    @classmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        return accelerator.gpudirect == cls.kind

    def check(self, hardware: PlannedHardware) -> Iterator[CheckResult]:
        yield from super().check(hardware)
        known = SIDECAR_VERSIONS[self.kind]
        if self.is_installed and self.version not in known:
            rule = f"is {self.version}, but each release needs its own sidecar, and that one's is not known"
            yield Problem(f"{self.name}.version", rule, f"use one of: {', '.join(known)}")
