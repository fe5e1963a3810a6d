"""Google's device injector, through which the GPUDirect sidecar sees GPUs that it does not request."""

from gkenap.addons.gpudirect import GpuDirectAddon
from gkenap.catalog.families import Accelerator


class DeviceInjector(GpuDirectAddon):
    """The injector's DaemonSets."""

    name = "device_injector"

    @classmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        return bool(accelerator.gpudirect)


ADDON = DeviceInjector
