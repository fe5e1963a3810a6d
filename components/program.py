"""The Pulumi program: reads the config, builds the platform, exports."""

import asyncio
import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import pulumi
from pulumi.runtime import config as runtime_config

from gkenap.errors import GkenapError
from gkenap.garbage import collect_seldom

# These are imported in the functions, after `collect_seldom`.
if TYPE_CHECKING:
    from gkenap.components.platform import Platform
    from gkenap.config.load import Stack

# What Pulumi's language host takes to mean that the user has been told all there is to tell.
_EXIT_IN_SILENCE = 32


def run() -> None:
    """Runs gkenap's own program, and reports its errors without a traceback."""
    has_own_process = threading.current_thread() is threading.main_thread()
    if has_own_process:
        collect_seldom()
        # Pulumi ends the program this way after a failure or Ctrl-C, and itself sees the running steps through.
        signal.signal(signal.SIGINT, lambda *_: os._exit(_EXIT_IN_SILENCE))
    try:
        build(configured_stack(Path(pulumi.get_root_directory() or ".").resolve()))
    except GkenapError as error:
        # Pulumi prints a RunError without a traceback.
        raise pulumi.RunError(str(error)) from None
    except pulumi.RunError:
        # The engine has stopped while the change check was awaited, and has said why.
        if has_own_process:
            os._exit(_EXIT_IN_SILENCE)
        raise


def configured_stack(folder: Path) -> "Stack":
    """The stack that Pulumi's config describes."""
    from gkenap.config.load import PROJECT_KEY, from_pulumi_keys, read_stack_file
    from gkenap.config.model import KEY_PREFIX, StackConfig
    from gkenap.config.namespace import our_spellings

    if (file := folder / f"Pulumi.{pulumi.get_stack()}.yaml").is_file():
        read_stack_file(file)  # for the keys that Pulumi has passed over
    # `pulumi.Config` cannot list its keys, and a misspelt one must not pass in silence. These functions of Pulumi's
    # runtime are not public, so the `<4` pin does not cover them.
    given = {*runtime_config.CONFIG.get(), *runtime_config.get_config_env()}
    names = {PROJECT_KEY, *(KEY_PREFIX + name for name in StackConfig.model_fields), *given}
    keys = {name: value for name in sorted(names) if (value := runtime_config.get_config(name)) is not None}
    ours = our_spellings(keys, pulumi.get_project())
    secret = [ours[name] for name in keys if runtime_config.is_config_secret(name)]
    return from_pulumi_keys(pulumi.get_stack(), {ours[name]: keys[name] for name in keys}, folder, secret)


def build(stack: "Stack") -> "Platform":
    """Declares the stack's Platform, and exports its outputs."""
    from gkenap.components.platform import Platform, PlatformArgs

    platform = Platform("gkenap", PlatformArgs(stack.config, stack.folder, stack.secret_keys, stack.name))
    for name, value in platform.outputs.items():
        pulumi.export(name, value)
    # Lets the registrations start before the program ends. Pulumi then waits for them one by one; otherwise it
    # rescans every pending output whenever one resolves, which is quadratic.
    pulumi.run(lambda: asyncio.sleep(0))
    return platform
