"""Which of a cluster's node pools NAP made."""

import re
from collections.abc import Mapping

from gkenap.kube import labels
from gkenap.kube.fields import Json, dig

_OWN_GROUP = re.compile(r"gang-[0-9a-f]{16}")


def is_own_group(name: str) -> bool:
    """Whether a placement group, and so its pool, is named as those of `job submit` are."""
    return bool(_OWN_GROUP.fullmatch(name))


def is_naps(name: str, described: Json | None = None, marks: Mapping[str, str] | None = None) -> bool:
    """Whether NAP made the pool. GKE's API settles it, where it has `described` the pool.

    Pulumi's look-up leaves that out, and gives only the name and the labels, or `marks`. NAP names a placement
    group's pool after the group, and labels it so.
    """
    if described:
        return bool(dig(described, "autoscaling", "autoprovisioned"))
    if marks and labels.POOL in marks:
        return False
    return name.startswith("nap-") or is_own_group(name) or (marks or {}).get(labels.PLACEMENT_GROUP) == name
