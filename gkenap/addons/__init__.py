"""The add-ons. Each has a pin in manifests/addons.yaml, a config key and a module here, all of one name."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gkenap.addons.base import Addon, NodeSettings, PlannedHardware, pins
from gkenap.addons.release import ReleaseAddon
from gkenap.catalog.machines import Machine

if TYPE_CHECKING:
    from gkenap.config.model import StackConfig


@cache
def addon_types() -> Mapping[str, type[Addon[Any]]]:
    """Every add-on's class, by name."""
    return {name: import_module(f"{__name__}.{name}").ADDON for name in pins()}


def controller_types() -> Mapping[str, type[ReleaseAddon[Any]]]:
    """The add-ons that are one controller each, by name."""
    return {name: addon for name, addon in addon_types().items() if issubclass(addon, ReleaseAddon)}


def addons_of(config: "StackConfig", hardware: PlannedHardware | None = None) -> list[Addon[Any]]:
    """Every add-on with the stack's settings for it, whether it is installed or not.

    Here and below, an add-on comes by itself only if it is told of the `hardware` that needs it.
    """
    return [addon(getattr(config, name), hardware) for name, addon in addon_types().items()]


def installed_addons(config: "StackConfig", hardware: PlannedHardware | None = None) -> list[Addon[Any]]:
    """The add-ons that the stack itself installs."""
    return [addon for addon in _present(config, hardware) if addon.is_installed]


def _present(config: "StackConfig", hardware: PlannedHardware | None) -> list[Addon[Any]]:
    """The add-ons that will be in the cluster, whoever installs them."""
    present = {addon.name: addon for addon in addons_of(config, hardware) if addon.is_installed or addon.is_existing}
    return [addon for addon in present.values() if present.keys() >= set(addon.only_with)]


def addon_versions(config: "StackConfig", hardware: PlannedHardware | None = None) -> dict[str, str]:
    """The version of each add-on that will be in the cluster; empty for one that someone else installed."""
    return {addon.name: "" if addon.is_existing else addon.version for addon in _present(config, hardware)}


def node_settings(config: "StackConfig", machine: Machine) -> NodeSettings:
    """What the stack's add-ons, together, need of the nodes of a machine type."""
    wanted = [addon.node_settings(machine) for addon in installed_addons(config)]
    return NodeSettings(
        labels={key: value for settings in wanted for key, value in settings.labels.items()},
        gke_installs_driver=all(settings.gke_installs_driver for settings in wanted),
    )
