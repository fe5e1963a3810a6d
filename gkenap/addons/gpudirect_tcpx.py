"""The NCCL plugin for GPUDirect-TCPX, the fast network of A3 High machines."""

from gkenap.addons.gpudirect import PluginInstaller


class TcpxInstaller(PluginInstaller):
    """The plugin's installer."""

    name, kind = "gpudirect_tcpx", "tcpx"


ADDON = TcpxInstaller
