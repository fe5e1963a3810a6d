"""The document that the autoscaler keeps in the ConfigMap `cluster-autoscaler-status`."""

from collections import Counter

from sandbox.api import Json, now
from sandbox.fleet import Node
from sandbox.pools import Cluster, Pool
from sandbox.scale_up import Cause


def document(cluster: Cluster, nodes: list[Node], backoff: dict[str, tuple[Pool, Cause]]) -> Json:
    """`backoff` holds, by name, the pools whose last scale-up failed."""
    pools = [*(node.pool for node in nodes), *cluster.pools, *(pool for pool, _ in backoff.values())]
    sizes, groups = Counter(node.pool.name for node in nodes), []
    for pool in {pool.name: pool for pool in pools}.values():
        size, scale_up = sizes[pool.name], _part("NoActivity")
        if pool.name in backoff:
            cause = backoff[pool.name][1]
            scale_up = _part("Backoff", backoffInfo={"errorCode": cause.error_code, "errorMessage": cause.event})
        groups.append(
            {
                "name": f"gke-{cluster.name}-{pool.name}-grp",
                "health": _health(size, cloudProviderTarget=size, minSize=pool.minimum, maxSize=pool.maximum),
                "scaleUp": scale_up,
                "scaleDown": _part("NoCandidates"),
            }
        )
    whole = {"health": _health(len(nodes)), "scaleUp": _part("NoActivity"), "scaleDown": _part("NoCandidates")}
    return {"time": now(), "autoscalerStatus": "Running", "clusterWide": whole, "nodeGroups": groups}


def _part(status: str, **more: object) -> Json:
    return {"status": status, "lastProbeTime": now(), "lastTransitionTime": now(), **more}


def _health(count: int, **more: object) -> Json:
    counts = {"registered": {"total": count, "ready": count, "notStarted": 0}, "unregistered": 0}
    return _part("Healthy", nodeCounts=counts | {"longUnregistered": 0}, **more)
