"""What Google checks between a node pool and the subnets and policies that it names."""

from collections.abc import Collection, Mapping

from sandbox.api import Json, dig
from sandbox.gcp_resources import POLICY, SUBNETWORK


def check_networks(pool: Json, cluster: Json, subnets: Collection[str]) -> None:
    """Raises ValueError unless the pool's further NICs have their subnets, and a cluster with multi-networking."""
    for name in _subnets(pool):
        if not cluster.get("enableMultiNetworking"):
            raise ValueError(f"googleapi: Error 400: node pool {pool['name']} needs multi-networking")
        if not any(_is_named(identifier, name, pool) for identifier in subnets):
            raise ValueError(f"googleapi: Error 404: Not found: the subnetwork {name}")


def refuse_if_in_use(kind: str, identifier: str, pools: Mapping[str, Json]) -> None:
    """Raises ValueError if one of the pools, which are by id, has this subnet or policy."""
    for key, pool in pools.items():
        names = {SUBNETWORK: _subnets(pool), POLICY: [dig(pool, "placementPolicy.policyName")]}.get(kind, [])
        if any(_is_named(identifier, name, pool) for name in names):
            raise ValueError(f"googleapi: Error 400: {identifier} is already being used by {key}")


def _subnets(pool: Json) -> list[str]:
    return [each["subnetwork"] for each in dig(pool, "networkConfig.additionalNodeNetworkConfigs", ())]


def _is_named(identifier: str, name: str, pool: Json) -> bool:
    return identifier.startswith(f"projects/{pool['project']}/") and identifier.endswith(f"/{name}")
