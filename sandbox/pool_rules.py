"""The node pools that GKE's API refuses to create, although the provider sends them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sandbox import labels as gke
from sandbox import machines, placement
from sandbox.api import Json, dig
from sandbox.pools import Pool, pool_from_inputs, topologies_of, zones_of


def check(inputs: Json, cluster: Json, policies: Sequence[Json] = ()) -> None:
    """Raises ValueError for such a pool. The arguments are the inputs of a NodePool, a Cluster and ResourcePolicies."""
    topologies = topologies_of(policies, cluster)
    pool = pool_from_inputs(inputs, zones_of(cluster), topologies)
    if problem := next(filter(None, (*_placement(pool, topologies), *_settings(pool, inputs, cluster))), None):
        raise ValueError(f"googleapi: Error 400: node pool {pool.name}: {problem}")


def _placement(pool: Pool, topologies: dict[str, str]) -> Iterator[str]:
    family = pool.machine.family
    if (pool.is_placed or pool.hosts > 1) and len(pool.zones) > 1:
        yield "compact placement is only available in a single zone"
    yield placement.policy_problem(pool, topologies)
    # A TPU slice is compact by nature.
    yield placement.compact_problem(replace(pool, is_placed=pool.is_placed and not pool.machine.is_tpu))
    most = machines.NVLINK_HOSTS if family == "a4x" else placement.COMPACT_NODES.get(family)
    if pool.is_placed and most and pool.maximum > most:
        yield f"a placement holds at most {most} {family} nodes"


def _settings(pool: Pool, inputs: Json, cluster: Json) -> Iterator[str]:
    if pool.autoscaled and not pool.machine.autoscales:
        yield f"{pool.machine.name} does not support autoscaling"
    if gke.QUEUED in pool.labels and pool.machine.is_tpu and pool.hosts == 1:
        yield "queued provisioning does not support single-host TPU slices"
    if pool.has_network_profile and len(pool.zones) > 1:
        yield "an accelerator network profile needs a single zone"
    wants_identity = dig(inputs, "nodeConfig.workloadMetadataConfig.mode") == "GKE_METADATA"
    if wants_identity and not dig(cluster, "workloadIdentityConfig.workloadPool"):
        yield "GKE_METADATA needs Workload Identity on the cluster"
