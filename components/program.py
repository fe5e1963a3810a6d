"""The Pulumi program: reads the config, builds the platform, exports."""

import asyncio
from pathlib import Path

import pulumi
from pulumi.runtime import config as runtime_config

from gkenap.components.platform import Platform
from gkenap.config.load import PROJECT_KEY, Stack, from_pulumi_keys, read_stack_file
from gkenap.config.model import NAMESPACE, StackConfig
from gkenap.errors import GkenapError


def run() -> None:
    try:
        build(configured_stack(Path(pulumi.get_root_directory() or ".").resolve()))
    except GkenapError as error:
        # Pulumi prints a RunError without a traceback.
        raise pulumi.RunError(str(error)) from None


def configured_stack(folder: Path) -> Stack:
    if (file := folder / f"Pulumi.{pulumi.get_stack()}.yaml").is_file():
        read_stack_file(file)  # for the keys that Pulumi has passed over
    # `pulumi.Config` cannot list its keys, and a misspelt one must not pass in silence.
    given = {*runtime_config.CONFIG.get(), *runtime_config.get_config_env()}
    names = {PROJECT_KEY, *(NAMESPACE + name for name in StackConfig.model_fields), *given}
    keys = {name: value for name in sorted(names) if (value := runtime_config.get_config(name)) is not None}
    secret = [name for name in keys if runtime_config.is_config_secret(name)]
    return from_pulumi_keys(pulumi.get_stack(), keys, folder, secret)


def build(stack: Stack) -> None:
    for name, value in Platform("gkenap", stack).outputs.items():
        pulumi.export(name, value)
    # Lets the registrations start before the program ends. Pulumi then waits for them one by one; otherwise it
    # rescans every pending output whenever one resolves, which is quadratic.
    pulumi.run(lambda: asyncio.sleep(0))
