"""A real Kubernetes control plane on loopback, with stand-ins for what belongs to Google. See docs/sandbox.md."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sandbox.box import Sandbox

__all__ = ["Sandbox"]


def __getattr__(name: str) -> Any:
    # Loaded on demand, because Pulumi starts one of this package's modules as a plugin on every run.
    if name == "Sandbox":
        from sandbox.box import Sandbox

        return Sandbox
    raise AttributeError(name)
