"""Kueue's and JobSet's release manifests, adjusted for a NAP cluster."""

import hashlib
import json
from collections.abc import Collection, Sequence

import yaml

from gkenap import labels
from gkenap.catalog.offers import is_older
from gkenap.config.model import Controller
from gkenap.errors import Problem, Refused
from gkenap.install.objects import PROBE_POD, Item, Json, each, merged, new_object
from gkenap.plan.addons import FIRST_KUEUE_WITH_V1BETA2, pins
from gkenap.plan.build import Plan
from gkenap.plan.context import mode_of
from gkenap.plan.teams import existing_namespaces
from gkenap.quantities import parse_duration, to_quantity
from gkenap.sources.download import Downloads
from gkenap.sources.kube_yaml import parse_manifest

_CONFIG_FILE = "controller_manager_config.yaml"
_CORE_WORKLOADS = {"pods", "deployments", "statefulsets", "jobs"}

# Nothing that we install is a JobSet, but the first job is: `up` ends only once this would be accepted.
JOBSET_PROBE = new_object(
    labels.JOBSET_API,
    "JobSet",
    "gkenap-probe",
    "default",
    spec={"replicatedJobs": [{"name": "probe", "template": {"spec": {"template": {"spec": PROBE_POD}}}}]},
)


def release_items(plan: Plan, addon: str, downloads: Downloads, queue_namespaces: Collection[str]) -> list[Item]:
    version = plan.profile.addons.get(addon)
    if not version:
        return []
    content = downloads.fetch_release(
        addon, version, pins()[addon]["url"].format(version=version), where=f"{addon}.version"
    )
    documents = parse_manifest(content.decode("utf-8-sig", errors="replace"), f"{addon} {version}")
    bodies = [document.body for document in documents]
    if addon == "kueue" and not is_older(version, FIRST_KUEUE_WITH_V1BETA2):
        _configure_kueue(plan, _only(bodies, "ConfigMap", addon))
        _confine_webhooks(bodies, queue_namespaces, existing_namespaces(plan.config))
        _fit_controller(plan, bodies, addon)
    elif addon == "jobset":
        _fit_controller(plan, bodies, addon)
    return [Item(document.body, document.origin, addon, from_addon=True) for document in documents]


def _only(bodies: Sequence[Json], kind: str, addon: str) -> Json:
    found = [body for body in bodies if body["kind"] == kind]
    if len(found) != 1:
        rule = f"this release has {len(found)} {kind} objects where we expect one"
        raise Refused(Problem(f"{addon}.version", rule, f"use {pins()[addon]['version']}, or check GKENAP_MIRROR"))
    return found[0]


def _configure_kueue(plan: Plan, config_map: Json) -> None:
    released = yaml.safe_load(config_map["data"][_CONFIG_FILE])
    settings = plan.config.kueue
    timeout = f"{parse_duration(settings.gang_timeout)}s"
    ours: Json = {
        # A gang that gets only some of its nodes would hold them for ever.
        "waitForPodsReady": {
            **({"enable": True} if released["apiVersion"].endswith("/v1beta1") else {}),
            "timeout": timeout,
            "recoveryTimeout": timeout,
            # Otherwise one job waiting for NAP holds up every other.
            "blockAdmission": False,
            "requeuingStrategy": {"backoffLimitCount": settings.gang_retries},
        }
    }
    if plan.profile.queueing == "generated":
        # No queue covers these, and Kueue never admits a job that asks for an uncovered resource.
        ours["resources"] = {"excludeResourcePrefixes": ["ephemeral-storage", "hugepages-"]}
    if any(flavor.rdma_nics for flavor in plan.profile.flavors.values()):
        mapping = {"name": labels.RDMA_RESOURCE, "deviceClassNames": [labels.RDMA_DEVICE_CLASS]}
        ours = merged(ours, {"resources": {"deviceClassMappings": [mapping]}})
    config_map["data"][_CONFIG_FILE] = yaml.safe_dump(merged(released, ours), sort_keys=False)


def _confine_webhooks(bodies: Sequence[Json], queue_namespaces: Collection[str], existing: Collection[str]) -> None:
    """Kueue's webhooks fail closed. As released, a starting or dead Kueue refuses every Pod in the cluster."""
    covered = sorted(set(queue_namespaces).difference(existing))
    for webhook in (webhook for body in bodies for webhook in each(body, "webhooks")):
        if not any(_CORE_WORKLOADS.intersection(rule["resources"]) for rule in webhook["rules"]):
            continue
        if queue_namespaces:
            # `In` takes no empty list. Every namespace has this label, so `DoesNotExist` selects none.
            only: Json = {"operator": "In", "values": list(covered)} if covered else {"operator": "DoesNotExist"}
            webhook["namespaceSelector"] = {"matchExpressions": [{"key": labels.NAMESPACE_NAME, **only}]}
        elif existing:
            # The queues are made outside the stack, and may be in any other namespace.
            others = {"key": labels.NAMESPACE_NAME, "operator": "NotIn", "values": list(existing)}
            webhook.setdefault("namespaceSelector", {}).setdefault("matchExpressions", []).append(others)


def _fit_controller(plan: Plan, bodies: Sequence[Json], addon: str) -> None:
    settings: Controller = getattr(plan.config, addon)
    template = _only(bodies, "Deployment", addon)["spec"]["template"]
    manager = next(container for container in template["spec"]["containers"] if container["name"] == "manager")
    # Kueue's released limit of 512 MiB is reached at some hundreds of Workloads, and takes the webhooks down.
    memory = settings.controller_memory_gib * 1024
    sizes = {
        "requests": {"memory": to_quantity("memory", memory)},
        "limits": {"memory": to_quantity("memory", 2 * memory)},
    }
    manager["resources"] = merged(manager.get("resources", {}), sizes)
    if mode_of(plan.config) == "new":
        # On a job's node it would keep that node from ever scaling down.
        template["spec"]["nodeSelector"] = {labels.NODE_POOL: labels.SYSTEM_POOL}
    # The controller reads its config once, so a change must make new Pods.
    config = json.dumps([body["data"] for body in bodies if body["kind"] == "ConfigMap"], sort_keys=True)
    template["metadata"].setdefault("annotations", {})["gkenap/config-sha256"] = hashlib.sha256(
        config.encode()
    ).hexdigest()
