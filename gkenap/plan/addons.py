"""Which add-ons a stack has, at which versions, and whether they suit its machines."""

from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from gkenap.catalog.machines import Machine
from gkenap.catalog.offers import ASAPD_ACCELERATOR, RDMA_NICS, is_older
from gkenap.config.model import Addon, StackConfig
from gkenap.errors import Problem

FIRST_KUEUE_WITH_V1BETA2 = "0.15"


def shipped(name: str) -> list[dict[str, Any]]:
    """The documents of a file in manifests/."""
    return list(yaml.load_all(files("gkenap.manifests").joinpath(f"{name}.yaml").read_bytes(), yaml.CSafeLoader))


@cache
def pins() -> dict[str, dict[str, str]]:
    return shipped("addons")[0]


def addon_versions(config: StackConfig) -> dict[str, str]:
    """The add-ons that will be in the cluster. One that someone else installed has no version."""
    versions = {}
    for name, pin in pins().items():
        addon: Addon = getattr(config, name)
        if getattr(addon, "existing", False):
            versions[name] = ""
        elif addon.install:
            versions[name] = addon.version or pin["version"]
    return versions


def addon_problems(config: StackConfig, machines: Collection[Machine]) -> Iterator[Problem]:
    versions = addon_versions(config)
    accelerators = {machine.accelerator for machine in machines}
    if config.nccl_gib_plugin.install and accelerators.isdisjoint(RDMA_NICS):
        rule = "is true, but the stack has no machine that gIB serves (a3-ultragpu, a4, a4x-highgpu)"
        yield Problem("nccl_gib_plugin.install", rule, "add such a machine, or set it to false")
    if config.asapd_lite.install and ASAPD_ACCELERATOR not in accelerators:
        rule = "is true, but the stack has no a4x-maxgpu machine, the only kind that ASAPD-Lite serves"
        yield Problem("asapd_lite.install", rule, "add such a machine, or set it to false")
    for name in ("kueue", "jobset"):
        addon = getattr(config, name)
        if addon.existing and addon.install and "install" in addon.model_fields_set:
            yield Problem(name, "has both `install: true` and `existing: true`", "keep one")
    kueue = versions.get("kueue")
    if kueue and is_older(kueue, FIRST_KUEUE_WITH_V1BETA2) and not config.kueue.config_path:
        yield Problem(
            "kueue.version",
            f"is {kueue}, but generated queues need Kueue {FIRST_KUEUE_WITH_V1BETA2} or later",
            f"use {pins()['kueue']['version']}, or give your own queues in kueue.config_path",
        )
    if config.kueue.config_template_vars and not config.kueue.config_path:
        yield Problem("kueue.config_template_vars", "is set without kueue.config_path", "add the path, or remove it")
    if operator := versions.get("nvidia_gpu_operator"):
        yield from _operator_problems(operator, config.nvidia_gpu_operator.values)


def _operator_problems(version: str, values: dict[str, Any]) -> Iterator[Problem]:
    if is_older(version, "24.6.0"):
        yield Problem("nvidia_gpu_operator.version", f"is {version}, but GKE needs v24.6.0 or later", "use a later one")
    for part, section in values.items():
        if isinstance(section, dict) and isinstance(section.get("enabled"), str):
            rule = "is text, which a Helm chart takes as true whatever it says"
            yield Problem(f"nvidia_gpu_operator.values.{part}.enabled", rule, "write true or false, without quotes")
    if part_enabled(values, "driver"):
        yield Problem(
            "nvidia_gpu_operator.values.driver.enabled",
            "is true, but GKE installs the driver, and the operator cannot do so on Container-Optimized OS",
            "remove it",
        )
    if part_enabled(values, "devicePlugin") != part_enabled(values, "toolkit"):
        yield Problem(
            "nvidia_gpu_operator.values",
            "enables only one of devicePlugin and toolkit; the operator's plugin needs its toolkit, and GKE's must "
            "run without it",
            "enable both, or neither",
        )


def part_enabled(values: dict[str, Any], part: str) -> bool:
    """Whether the user's values switch on a part of the operator that we leave off."""
    section = values.get(part)
    return isinstance(section, dict) and not isinstance(section.get("enabled"), str) and bool(section.get("enabled"))


def operator_owns_device_plugin(config: StackConfig) -> bool:
    """Its nodes then need a label that also stops GKE's driver installation."""
    return config.nvidia_gpu_operator.install and part_enabled(config.nvidia_gpu_operator.values, "devicePlugin")
