"""The placement and GPU driver of a static pool that exists. No edit asks for others, so it keeps what it has."""

from gkenap.change.facts import Facts
from gkenap.change.record import Proposal, Unasked
from gkenap.kube.fields import Json, dig, mappings_at
from gkenap.plan.nodes import PoolDefaults


def kept_defaults(proposal: Proposal, facts: Facts) -> dict[str, PoolDefaults]:
    """What each live pool goes on with, where that is not what a new one would get."""
    pools = mappings_at(facts.home.seen.gke, "nodePools") if facts.relation == "same" else ()
    live = {pool["name"]: pool for pool in pools}
    kept = {name: _kept(unasked, live[name]) for name, unasked in sorted(proposal.unasked.items()) if name in live}
    return {name: each for name, each in kept.items() if each != proposal.unasked[name].defaults}


def is_compact(pool: Json) -> bool:
    """Whether a live pool has the compact placement that GKE makes by itself, for no policy or TPU slice."""
    placement = pool.get("placementPolicy") or {}
    return placement.get("type") == "COMPACT" and not (placement.get("policyName") or placement.get("tpuTopology"))


def _kept(unasked: Unasked, pool: Json) -> PoolDefaults:
    gpus = mappings_at(pool, "config", "accelerators")
    has_default_driver = any(dig(gpu, "gpuDriverInstallationConfig", "gpuDriverVersion") == "DEFAULT" for gpu in gpus)
    return PoolDefaults(
        compact=is_compact(pool) and unasked.may_be_compact,
        gpu_driver="default" if has_default_driver else unasked.defaults.gpu_driver,
    )
