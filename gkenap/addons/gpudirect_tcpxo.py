"""The NCCL plugin for GPUDirect-TCPXO, the fast network of A3 Mega machines."""

from gkenap.addons.gpudirect import PluginInstaller


class TcpxoInstaller(PluginInstaller):
    """The plugin's installer."""

    name, kind = "gpudirect_tcpxo", "tcpxo"


ADDON = TcpxoInstaller
