"""The NCCL gIB plugin, through which NCCL uses a machine's RDMA NICs."""

from collections.abc import Iterator, Mapping

from gkenap.addons.base import InstallContext
from gkenap.addons.daemon_set import DaemonSetAddon
from gkenap.catalog.families import Accelerator
from gkenap.catalog.machines import Machine
from gkenap.kube import labels
from gkenap.sources.kube_yaml import Document


class GibPlugin(DaemonSetAddon):
    """The plugin's installer: one DaemonSet for each architecture in the stack."""

    name = "nccl_gib_plugin"
    serves_running_jobs = True

    @classmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        return bool(accelerator.rdma_nics) and not accelerator.gib_in_image

    def objects(self, context: InstallContext) -> Iterator[Document]:
        served = self.served(context.machines)
        for arch in sorted({machine.arch for machine in served}):
            accelerators = sorted({machine.accelerator for machine in served if machine.arch == arch})
            body = self.daemon_set({labels.ACCELERATOR: accelerators, labels.ARCH: [arch]}, f"-{arch}")
            image = self.url.format(version=self.version, arch_suffix="-arm64" if arch == "arm64" else "")
            body["spec"]["template"]["spec"]["initContainers"][0]["image"] = image
            yield Document(body, self.name)

    @classmethod
    def host_paths(cls, machine: Machine) -> Mapping[str, str]:
        return labels.GIB_HOST_PATHS if cls.serves(machine.accelerator_facts) else {}


ADDON = GibPlugin
