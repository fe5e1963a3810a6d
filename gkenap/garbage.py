"""Python's garbage collector, in the processes that are wholly ours: the command's, and those that Pulumi starts."""

import atexit
import gc


def collect_seldom(allocations: int = 1_000_000) -> None:
    """Spares the collector's passes over the millions of objects that imports make, of which few are garbage."""
    gc.set_threshold(allocations)
    # Otherwise Python makes one more pass as it exits.
    atexit.register(gc.freeze)
