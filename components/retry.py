"""Retries a change that GKE refused only because it was busy, as it is whenever NAP creates or removes a pool."""

import asyncio
import re
from weakref import WeakKeyDictionary

import pulumi
from pulumi.runtime import get_root_resource

_BUSY = re.compile(
    r"running incompatible operation|CLUSTER_ALREADY_HAS_OPERATION|try again once it is done|is currently being created"
)
# Pulumi gives up after 100 attempts, so this waits for about 45 minutes in all.
_LONGEST_PAUSE_SECONDS = 30
_hooks: WeakKeyDictionary[pulumi.Resource, pulumi.ErrorHook] = WeakKeyDictionary()


def retry_while_gke_is_busy() -> pulumi.ResourceHookBinding:
    """The hook that retries. Unlike a delete hook, an error hook does not oblige destroy to run the program."""
    stack = get_root_resource()
    assert stack, "a component is built inside a program"
    # A name can be registered once in a run, however many clusters the program has.
    if stack not in _hooks:
        _hooks[stack] = pulumi.ErrorHook("gkenap-retry-while-gke-is-busy", _wait_if_busy)
    return pulumi.ResourceHookBinding(on_error=[_hooks[stack]])


def pause_before_retry(errors: list[str]) -> int | None:
    """Seconds to wait, given the errors so far with the newest first. None if waiting would not help."""
    return min(1 << (len(errors) - 1), _LONGEST_PAUSE_SECONDS) if _BUSY.search(errors[0]) else None


async def _wait_if_busy(failure: pulumi.ErrorHookArgs) -> bool:
    if pause := pause_before_retry(failure.errors):
        await asyncio.sleep(pause)
    return bool(pause)
