"""What the stand-in knows about each kind of Google Cloud resource: its id, its outputs, and what replaces it."""

import hashlib

from sandbox.api import Json, dig
from sandbox.fleet import VERSION
from sandbox.pools import zones_of

CLUSTER = "gcp:container/cluster:Cluster"
NODE_POOL = "gcp:container/nodePool:NodePool"
_ACCOUNT = "gcp:serviceaccount/account:Account"
_SERVICE = "gcp:projects/service:Service"

_NODE_CONFIG = (
    "serviceAccount",
    "oauthScopes",
    "metadata",
    "spot",
    "preemptible",
    "flexStart",
    "maxRunDuration",
    "guestAccelerators",
    "shieldedInstanceConfig",
    "reservationAffinity",
    "ephemeralStorageLocalSsdConfig",
    "localSsdCount",
    "bootDiskKmsKey",
)
_ALWAYS_REPLACES = ("name", "project", "location", "region", "zone")
_REPLACES = {
    CLUSTER: (
        "description",
        "network",
        "subnetwork",
        "networkingMode",
        "initialNodeCount",
        "nodePools",
        "ipAllocationPolicy.clusterIpv4CidrBlock",
        "ipAllocationPolicy.servicesIpv4CidrBlock",
        "ipAllocationPolicy.clusterSecondaryRangeName",
        "ipAllocationPolicy.servicesSecondaryRangeName",
        "privateClusterConfig.masterIpv4CidrBlock",
        "privateClusterConfig.privateEndpointSubnetwork",
        "datapathProvider",
        "defaultMaxPodsPerNode",
        "confidentialNodes",
        "enableAutopilot",
        "clusterAutoscaling.autoProvisioningDefaults.bootDiskKmsKey",
        *(f"nodeConfig.{field}" for field in _NODE_CONFIG),
    ),
    NODE_POOL: (
        "cluster",
        "initialNodeCount",
        "maxPodsPerNode",
        "placementPolicy",
        "queuedProvisioning",
        *(f"nodeConfig.{field}" for field in _NODE_CONFIG),
    ),
    _ACCOUNT: ("accountId",),
    _SERVICE: ("service",),
    "gcp:compute/network:Network": ("autoCreateSubnetworks", "description", "networkProfile"),
    "gcp:compute/subnetwork:Subnetwork": ("network", "description"),
    "gcp:compute/router:Router": ("network",),
    "gcp:compute/routerNat:RouterNat": ("router",),
    "gcp:compute/firewall:Firewall": ("network", "direction"),
    "gcp:compute/resourcePolicy:ResourcePolicy": ("workloadPolicy", "groupPlacementPolicy"),
}


def is_grant(kind: str) -> bool:
    return "iammember" in kind.lower()


def is_named(kind: str) -> bool:
    """Whether it has a `name` input, which Pulumi makes up when none is given."""
    return not is_grant(kind) and kind not in (_ACCOUNT, _SERVICE)


def replacements(kind: str, old: Json, new: Json) -> list[str]:
    paths = sorted(old | new) if is_grant(kind) else (*_ALWAYS_REPLACES, *_REPLACES.get(kind, ()))
    return [path for path in paths if dig(old, path) != dig(new, path)]


def project_number(project: str) -> str:
    return str(10**11 + int(hashlib.sha256(project.encode()).hexdigest(), 16) % (9 * 10**11))


def identify(kind: str, inputs: Json) -> str:
    project = f"projects/{inputs['project']}"
    if is_grant(kind):
        target = inputs.get("serviceAccountId") or inputs.get("bucket") or inputs.get("repository") or inputs["project"]
        return "/".join(filter(None, (target, inputs["role"], inputs["member"], dig(inputs, "condition.title"))))
    if kind == _SERVICE:
        return f"{inputs['project']}/{inputs['service']}"
    if kind == _ACCOUNT:
        return f"{project}/serviceAccounts/{inputs['accountId']}@{inputs['project']}.iam.gserviceaccount.com"
    if kind == CLUSTER:
        return f"{project}/locations/{inputs['location']}/clusters/{inputs['name']}"
    if kind == NODE_POOL:
        cluster = inputs["cluster"]
        parent = cluster if "/" in cluster else f"{project}/locations/{inputs['location']}/clusters/{cluster}"
        return f"{parent}/nodePools/{inputs['name']}"
    singular = kind.partition("/")[2].partition(":")[0]
    scope = "global" if singular in ("network", "firewall") else f"regions/{inputs.get('region')}"
    return f"{project}/{scope}/{plural(singular)}/{inputs['name']}"


def plural(word: str) -> str:
    return word if word.endswith("s") else f"{word[:-1]}ies" if word.endswith("y") else f"{word}s"


def computed(kind: str, identifier: str, inputs: Json, endpoint: str, ca_bundle: str) -> Json:
    """The outputs that Google fills in."""
    if is_grant(kind):
        return {"etag": "BwYAAAAAAAA="}
    if kind == _ACCOUNT:
        email = identifier.rpartition("/")[2]
        unique = f"1{project_number(email)}00000000"
        return {"email": email, "name": identifier, "member": f"serviceAccount:{email}", "uniqueId": unique}
    if kind == CLUSTER:
        return {
            "endpoint": endpoint,
            "controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"endpoint": endpoint}},
            "masterAuth": {"clusterCaCertificate": ca_bundle},
            "masterVersion": VERSION,
            "nodeVersion": VERSION,
            "selfLink": f"https://container.googleapis.com/v1/{identifier}",
        } | (
            {}
            if "nodeLocations" in inputs
            else {"nodeLocations": [z for z in zones_of(inputs) if z != inputs["location"]]}
        )
    if kind == NODE_POOL:
        return {"version": VERSION}
    return {"selfLink": f"https://www.googleapis.com/compute/v1/{identifier}"} if ":compute/" in kind else {}


def as_data_source(outputs: Json) -> Json:
    """In a data source, every nested block is a list under a plural name."""
    shaped: Json = {}
    for key, value in outputs.items():
        if isinstance(value, dict) and not key.lower().endswith(("labels", "metadata", "tags", "sysctls")):
            shaped[plural(key)] = [as_data_source(value)]
        elif isinstance(value, list):
            shaped[key] = [as_data_source(item) if isinstance(item, dict) else item for item in value]
        else:
            shaped[key] = value
    return shaped
