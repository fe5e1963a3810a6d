"""The GPU operator, the NCCL gIB plugin and ASAPD-Lite."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gkenap import labels
from gkenap.catalog.offers import ASAPD_ACCELERATOR, RDMA_NICS, is_older
from gkenap.install.objects import HELM_RELEASE, Item, Json, merged, new_object
from gkenap.plan.addons import pins, shipped
from gkenap.plan.build import Plan

OPERATOR = "gpu-operator"
_OPERATOR_PODS_PER_NODE = 10


def gpu_addon_items(plan: Plan, folder: Path, *, secret_values: bool) -> Iterator[Item]:
    addons = plan.profile.addons
    if version := addons.get("nvidia_gpu_operator"):
        name = "nvidia_gpu_operator"
        yield Item(new_object("v1", "Namespace", OPERATOR), name, name, from_addon=True)
        yield Item(_critical_pod_quota(plan), name, name, from_addon=True)
        yield Item(_release(plan, version, folder), name, name, from_addon=True, secret=secret_values)
    # With `wait` off, a node that is slow to run the installer does not fail someone's `up`.
    if version := addons.get("nccl_gib_plugin"):
        for body in _gib_daemon_sets(plan, version):
            yield Item(body, "nccl_gib_plugin", "nccl_gib_plugin", wait=False, from_addon=True)
    if version := addons.get("asapd_lite"):
        yield Item(_asapd_daemon_set(plan, version), "asapd_lite", "asapd_lite", wait=False, from_addon=True)


def operator_values(version: str, overrides: Mapping[str, object]) -> Json:
    values = shipped("nvidia_gpu_operator")[0]
    if is_older(version, "25.10.0"):
        values["cdi"]["default"] = True
    return merged(values, overrides)


def _release(plan: Plan, version: str, folder: Path) -> Json:
    settings = plan.config.nvidia_gpu_operator
    spec: Json = {"values": operator_values(version, settings.values)}
    if not settings.chart:
        spec |= {"chart": OPERATOR, "repository": pins()["nvidia_gpu_operator"]["url"], "version": version}
    elif "://" in settings.chart:
        spec |= {"chart": settings.chart, "version": version}
    else:
        spec["chart"] = str(folder / settings.chart)
    group, kind = HELM_RELEASE
    return new_object(f"{group}/v3", kind, OPERATOR, OPERATOR, spec=spec)


def _critical_pod_quota(plan: Plan) -> Json:
    """GKE admits the operator's priority classes only under such a quota. This one fits the largest cluster."""
    most_nodes = sum(flavor.slots for flavor in plan.profile.flavors.values())
    critical = {
        "scopeName": "PriorityClass",
        "operator": "In",
        "values": ["system-node-critical", "system-cluster-critical"],
    }
    pods = 101 + most_nodes * _OPERATOR_PODS_PER_NODE
    spec = {"hard": {"pods": str(pods)}, "scopeSelector": {"matchExpressions": [critical]}}
    return new_object("v1", "ResourceQuota", "critical-pods", OPERATOR, spec=spec)


def _gib_daemon_sets(plan: Plan, version: str) -> Iterator[Json]:
    served = [machine for machine in plan.machines if machine.accelerator in RDMA_NICS]
    for arch in sorted({machine.arch for machine in served}):
        accelerators = sorted({machine.accelerator for machine in served if machine.arch == arch})
        body = _daemon_set("nccl_gib_plugin", f"-{arch}", {labels.ACCELERATOR: accelerators, labels.ARCH: [arch]})
        image = pins()["nccl_gib_plugin"]["url"].format(version=version, arch_suffix="-arm64" * (arch == "arm64"))
        body["spec"]["template"]["spec"]["initContainers"][0]["image"] = image
        yield body


def _asapd_daemon_set(plan: Plan, version: str) -> Json:
    types = sorted({m.instance_type for m in plan.machines if m.accelerator == ASAPD_ACCELERATOR})
    body = _daemon_set("asapd_lite", "", {labels.INSTANCE_TYPE: types, "cloud.google.com/gke-os-distribution": ["cos"]})
    body["spec"]["template"]["spec"]["containers"][0]["image"] = pins()["asapd_lite"]["url"].format(version=version)
    return body


def _daemon_set(file: str, suffix: str, nodes: Mapping[str, Sequence[str]]) -> Json:
    body = shipped(file)[0]
    name = body["metadata"]["name"] + suffix
    term = {
        "matchExpressions": [{"key": key, "operator": "In", "values": list(values)} for key, values in nodes.items()]
    }
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    app = {"app.kubernetes.io/name": name}
    template = {"metadata": {"labels": app}, "spec": {"affinity": affinity}}
    return merged(
        body, {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": dict(app)}, "template": template}}
    )
