"""Stack configs for tests, and a small stand-in for the add-ons' releases, so that these tests need no download."""

import pytest
import yaml

from gkenap.config.load import Stack, parse_config
from gkenap.errors import Refused
from gkenap.install.planning import plan_and_bundle
from gkenap.plan.build import make_plan
from gkenap.sources.download import Downloads
from tests.objects import deployment, obj

RBAC = "rbac.authorization.k8s.io/v1"
KUEUE_KINDS = {
    "ResourceFlavor": "Cluster",
    "ClusterQueue": "Cluster",
    "Cohort": "Cluster",
    "Topology": "Cluster",
    "WorkloadPriorityClass": "Cluster",
    "LocalQueue": "Namespaced",
}


def limits(*pairs, **settings):
    entries = [{"autoprovisioning_machine_type": name, "autoprovisioning_max_count": count} for name, count in pairs]
    return {"limits": entries, **settings}


def config(cluster=(), **keys):
    base = {"name": "ml", "location": "us-central1", "zones": ["us-central1-a"]}
    return {
        "project": "acme",
        "cluster": base | dict(cluster),
        "cluster_autoscaling": limits(("g2-standard-4", 4)),
    } | keys


def plan(live=None, **keys):
    return make_plan(parse_config(config(**keys)), live)


def bundle(folder, **keys):
    return planned_bundle(folder, **keys)[1]


def planned_bundle(folder, **keys):
    return plan_and_bundle(Stack("test", parse_config(config(**keys)), folder), Downloads(folder / "gkenap.lock"))


def inline(*documents, **settings):
    return {"content": yaml.safe_dump_all(documents), **settings}


def refusal(call, *args, **keys):
    with pytest.raises(Refused) as refused:
        call(*args, **keys)
    return str(refused.value)


def _release(name, group, kinds, manages, guards):
    namespace, manager = f"{name}-system", f"{name}-controller-manager"
    service = {"namespace": namespace, "name": f"{name}-webhook-service"}
    controller = deployment(
        manager, namespace, serviceAccountName=manager, volumes=[{"name": "c", "configMap": {"name": name}}]
    )
    controller["spec"]["template"]["spec"]["containers"][0]["name"] = "manager"
    versions = [{"name": version, "served": True} for version in ("v1alpha2", "v1beta1", "v1beta2")]
    webhooks = [
        {
            "name": f"{resource}.{name}",
            "clientConfig": {"service": service},
            "rules": [{"apiGroups": [api], "resources": [resource]}],
        }
        for api, resource in guards
    ]
    role = {"kind": "ClusterRole", "name": name}
    return [
        obj("v1", "Namespace", namespace),
        obj("v1", "ServiceAccount", manager, namespace),
        obj(RBAC, "ClusterRole", name, rules=[{"apiGroups": manages}]),
        obj(
            RBAC,
            "ClusterRoleBinding",
            name,
            roleRef=role,
            subjects=[{"kind": "ServiceAccount", "name": manager, "namespace": namespace}],
        ),
        obj(
            "v1",
            "ConfigMap",
            name,
            namespace,
            data={"controller_manager_config.yaml": f"apiVersion: config.{group}/v1beta2"},
        ),
        obj("v1", "Service", service["name"], namespace, spec={"selector": {"app": manager}}),
        obj("apiregistration.k8s.io/v1", "APIService", f"v1.visibility.{group}", spec={"service": service}),
        obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, webhooks=webhooks),
        controller,
        *(
            obj(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                f"{plural}.{group}",
                spec={"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions},
            )
            for kind, scope in kinds.items()
            for plural in [kind.lower() + ("es" if kind.endswith("s") else "s")]
        ),
    ]


def write_mirror(folder):
    kueue, jobset = "kueue.x-k8s.io", "jobset.x-k8s.io"
    guarded = [
        (kueue, "resourceflavors"),
        (kueue, "clusterqueues"),
        (jobset, "jobsets"),
        ("apps", "deployments"),
        ("", "pods"),
    ]
    releases = {
        ("kueue", "v0.10.0", "v0.17.0", "v0.17.8", "v0.19.2"): _release(
            "kueue", kueue, KUEUE_KINDS, [kueue, jobset], guarded
        ),
        ("jobset", "v0.11.1"): _release("jobset", jobset, {"JobSet": "Namespaced"}, [jobset], [(jobset, "jobsets")]),
    }
    for (name, *versions), documents in releases.items():
        for version in versions:
            (folder / name / version).mkdir(parents=True)
            (folder / name / version / "manifests.yaml").write_text(yaml.safe_dump_all(documents))
    return folder


EVERYTHING = config(
    cluster={"version": "1.36", "labels": {"env": "test"}, "zones": ["us-central1-a", "us-central1-b"]},
    cluster_autoscaling={
        "limits": [
            *limits(("a3-highgpu-8g", 16), ("n1-t4", 2), ("c3-standard-88", 2))["limits"],
            {
                "autoprovisioning_machine_type": "a3-megagpu-8g",
                "autoprovisioning_max_count": 8,
                "queued_provisioning": True,
            },
        ]
    },
    machine_types={"n1-t4": {"base": "n1-standard-8", "accelerator": "nvidia-tesla-t4", "accelerator_count": 1}},
    compute_classes={
        "h100": {
            "max_count": 16,
            "active_migration": True,
            "priorities": [
                {
                    "machine_type": "a3-highgpu-8g",
                    "reservation": "projects/p/zones/us-central1-a/reservations/r/reservationBlocks/b/reservationSubBlocks/s",
                },
                {"machine_type": "a3-highgpu-8g", "reservation": "local", "zones": ["us-central1-b"]},
                {"machine_type": "a3-highgpu-4g", "capacity": "flex-start", "max_run_duration": "1d"},
                {
                    "machine_family": "a3",
                    "accelerator_count": 8,
                    "capacity": "spot",
                    "disk_type": "pd-ssd",
                    "disk_size_gb": 200,
                },
            ],
        },
        "general": {"max_count": 2, "priorities": [{"machine_family": "n2", "min_cores": 16}, {"node_pool": "floor"}]},
        "slice": {
            "max_count": 32,
            "topology": "4x4",
            "priorities": [{"machine_type": "ct6e-standard-4t", "capacity": "spot"}],
        },
        "max": {
            "max_count": 8,
            "topology": "2x2x2",
            "zones": ["us-central1-a", "us-central1-b"],
            "priorities": [{"machine_type": "tpu7x-standard-4t"}],
        },
        "rdma": {
            "max_count": 72,
            "rdma": True,
            "zones": ["us-central1-a"],
            "priorities": [{"machine_type": "a4x-highgpu-4g", "reservation": "r", "placement_policy": "domain"}],
        },
    },
    node_pools={
        "floor": {"machine_type": "n2-standard-16", "nodes": 2, "zones": ["us-central1-a", "us-central1-b"]},
        "spot": {"machine_type": "g2-standard-8", "min_nodes": 1, "max_nodes": 3, "capacity": "spot"},
        "queued": {
            "machine_type": "a3-ultragpu-8g",
            "max_nodes": 2,
            "capacity": "flex-start",
            "queued_provisioning": True,
        },
        "reserved": {
            "machine_type": "a4x-maxgpu-4g-metal",
            "nodes": 1,
            "reservation": "projects/p/reservations/r/reservationBlocks/b",
            "placement_policy": "domain",
        },
        "tpus": {"machine_type": "ct5p-hightpu-4t", "max_nodes": 2, "topology": "2x2x2"},
    },
    teams={
        "vision": {"members": ["group:vision@example.com"], "buckets": [{"name": "gs://data"}], "quotas": {"h100": 8}},
        "speech": {
            "members": ["serviceAccount:ci@acme.iam.gserviceaccount.com"],
            "quotas": {"cpu-only": 8},
            "borrow": False,
        },
    },
    nvidia_gpu_operator={"install": True},
    nccl_gib_plugin={"install": True},
    asapd_lite={"install": True},
)
