"""An edit of every key of project/Pulumi.busy.yaml. `scene.py` has the jobs and belongings that are at stake."""

import hashlib
from dataclasses import replace

from tests.e2e.edits.edit import GONE, HERE, applied, refused

A, B, C = "us-central1-a", "us-central1-b", "us-central1-c"
TRAIN, OLD, PREP, TUNE, SERVE, CRUNCH = (
    f"JobSet team-vision/{name}" for name in ("train", "old", "prep", "tune", "serve", "crunch")
)
QUEUED, VOLUME, SECRET = "JobSet team-speech/next", "volume team-vision/results", "Secret team-speech/token"
REPLACED = ("replacing the cluster", TRAIN, QUEUED, VOLUME, SECRET)
OWN_CLUSTER = "names the cluster that this stack created"
ONLY_FOR_NEW = {"cluster.network": GONE, "cluster.deletion_protection": GONE, "cluster.secrets_key": GONE}
BY_KUBECONFIG = ONLY_FOR_NEW | {"node_pools": GONE, "teams.vision.buckets": GONE}

CLUSTER = [
    refused("project", "another", *REPLACED),
    refused("cluster.name", "other", *REPLACED),
    refused("cluster.location", A, *REPLACED, also={"cluster.zones": [A]}),
    applied("cluster.zones", [A, B, C]),
    applied("cluster.zones", [B, A]),
    applied("cluster.zones", [B]),
    refused("cluster.zones", [A], B, TRAIN, TUNE),
    refused(
        "cluster.zones",
        GONE,
        "cannot be left out",
        also={f"node_pools.{name}.zones": [A] for name in ("fixed", "spare")},
    ),
    refused("cluster.existing", True, OWN_CLUSTER, also=ONLY_FOR_NEW),
    refused("cluster.kubeconfig", "../kubeconfig", OWN_CLUSTER, also=BY_KUBECONFIG),
    refused("cluster.context", "sandbox", OWN_CLUSTER, also=BY_KUBECONFIG),
    applied("cluster.version", "1.35"),
    applied("cluster.release_channel", "stable"),
    applied("cluster.deletion_protection", True),
    refused("cluster.network", GONE, *REPLACED),
    applied("cluster.network.name", "projects/sandbox/global/networks/vpc"),
    refused("cluster.network.name", "other", *REPLACED),
    refused("cluster.network.name", "projects/host/global/networks/vpc", *REPLACED),
    applied("cluster.network.subnetwork", "projects/sandbox/regions/us-central1/subnetworks/nodes"),
    refused("cluster.network.subnetwork", "other", *REPLACED),
    applied("cluster.network.pods_range", GONE),
    refused("cluster.network.pods_range", "other", *REPLACED),
    applied("cluster.network.services_range", GONE),
    refused("cluster.network.services_range", "other", *REPLACED),
    applied("cluster.system_pool.machine_type", "e2-standard-8"),
    applied("cluster.system_pool.min_nodes", 2),
    applied("cluster.system_pool.max_nodes", 5),
    applied("cluster.system_pool.zones", [A, B]),
    applied("cluster.security_group", "gke-security-groups@example.com"),
    applied("cluster.secrets_key", "projects/sandbox/locations/us-central1/keyRings/gke/cryptoKeys/other"),
    refused("cluster.secrets_key", GONE, "would go on needing"),
    applied("cluster.labels.env", "test"),
]

NAP = "cluster_autoscaling"
BUSY_LIMIT, IDLE_LIMIT = f"{NAP}.limits.0", f"{NAP}.limits.2"
AUTOSCALING = [
    refused(f"{NAP}.enabled", False, TRAIN, QUEUED, PREP, TUNE, also={"compute_classes": GONE}),
    applied(f"{NAP}.limits.+", {"autoprovisioning_machine_type": "a3-highgpu-8g", "autoprovisioning_max_count": 8}),
    applied(f"{NAP}.limits.+", {"autoprovisioning_machine_type": "n2-standard-8", "autoprovisioning_max_count": 1}),
    applied(f"{NAP}.limits.+", {"autoprovisioning_machine_type": "g2-standard-8", "autoprovisioning_max_count": 1}),
    applied(IDLE_LIMIT, GONE),
    refused(BUSY_LIMIT, GONE, "g2-standard-4", TRAIN, QUEUED),
    applied(f"{IDLE_LIMIT}.autoprovisioning_machine_type", "a2-highgpu-2g"),
    refused(f"{BUSY_LIMIT}.autoprovisioning_machine_type", "g2-standard-8", "g2-standard-4", TRAIN, QUEUED),
    applied(f"{IDLE_LIMIT}.autoprovisioning_max_count", 8),
    applied(f"{BUSY_LIMIT}.autoprovisioning_max_count", 4),
    refused(f"{BUSY_LIMIT}.autoprovisioning_max_count", 3, "g2-standard-4", QUEUED),
    refused(f"{BUSY_LIMIT}.autoprovisioning_max_count", 1, TRAIN, QUEUED),
    applied(f"{BUSY_LIMIT}.autoprovisioning_resource_type", "nvidia-l4"),
    applied(
        f"{IDLE_LIMIT}.queued_provisioning",
        True,
        given={f"{IDLE_LIMIT}.autoprovisioning_machine_type": "a2-highgpu-2g"},
    ),
    refused(f"{BUSY_LIMIT}.queued_provisioning", True, TRAIN, QUEUED),
    applied(f"{NAP}.autoprovisioning_cpu_max", 1000),
    refused(f"{NAP}.autoprovisioning_cpu_max", 110, QUEUED),
    applied(f"{NAP}.autoprovisioning_memory_max", 4000),
    refused(f"{NAP}.autoprovisioning_memory_max", 550, QUEUED),
    applied(f"{NAP}.autoprovisioning_disk_size_gb", 200),
    applied(f"{NAP}.autoprovisioning_disk_type", "pd-ssd"),
    refused(f"{NAP}.autoprovisioning_auto_upgrade", False, "release channel", offline=True),
    applied(f"{NAP}.autoprovisioning_auto_repair", False),
    refused(f"{NAP}.service_account_email", "nodes@sandbox.iam.gserviceaccount.com", "account", TRAIN, SERVE),
    applied(f"{NAP}.oauth_scopes", ["https://www.googleapis.com/auth/cloud-platform"]),
    refused(f"{NAP}.oauth_scopes", ["https://www.googleapis.com/auth/logging.write"], "scopes", SERVE, CRUNCH),
    applied(f"{NAP}.cpu_allowance.cpu", 32),
    refused(f"{NAP}.cpu_allowance.cpu", 4, PREP),
    applied(f"{NAP}.cpu_allowance.memory_gib", 128),
    refused(f"{NAP}.cpu_allowance.memory_gib", 8, PREP),
    applied(f"{NAP}.daemonset_reserve.cpu_millis", 100),
    refused(f"{NAP}.daemonset_reserve.cpu_millis", 2000, TRAIN, QUEUED),
    applied(f"{NAP}.daemonset_reserve.memory_mib", 128),
    refused(f"{NAP}.daemonset_reserve.memory_mib", 8000, TRAIN, QUEUED),
]

BUSY_CLASS, IDLE_CLASS = "compute_classes.l4", "compute_classes.idle"
BUSY_RULE, IDLE_RULE = f"{BUSY_CLASS}.priorities.0", f"{IDLE_CLASS}.priorities.0"
B200 = {IDLE_RULE: {"machine_type": "a4-highgpu-8g", "reservation": "b200s"}, f"{IDLE_CLASS}.zones": [A]}
BY_FAMILY = {BUSY_RULE: {"machine_family": "g2", "min_cores": 8, "capacity": "spot"}}
CLASSES = [
    applied("compute_classes.new", {"max_count": 2, "priorities": [{"machine_type": "n2-standard-8"}]}),
    applied(IDLE_CLASS, GONE),
    refused(BUSY_CLASS, GONE, "l4", TUNE),
    applied(f"{BUSY_CLASS}.priorities.+", {"machine_type": "g2-standard-8"}),
    applied(f"{BUSY_RULE}.machine_type", "g2-standard-12"),
    refused(f"{BUSY_RULE}.machine_type", "g2-standard-4", "l4", TUNE),
    applied(f"{BUSY_RULE}.machine_family", "g2", also={f"{BUSY_RULE}.machine_type": GONE, f"{BUSY_RULE}.min_cores": 8}),
    refused(f"{BUSY_RULE}.machine_family", "n2", "l4", TUNE, also={f"{BUSY_RULE}.machine_type": GONE}),
    applied(f"{BUSY_RULE}.min_cores", 12, given=BY_FAMILY),
    applied(f"{IDLE_RULE}.accelerator_count", 2, given={IDLE_RULE: {"machine_family": "g2"}}),
    applied(
        f"{IDLE_RULE}.node_pool", "spare", also={f"{IDLE_RULE}.machine_type": GONE, f"{IDLE_CLASS}.max_count": GONE}
    ),
    refused(
        f"{IDLE_RULE}.node_pool",
        "a100s",
        "a100s",
        SERVE,
        also={f"{IDLE_RULE}.machine_type": GONE, f"{IDLE_CLASS}.max_count": GONE},
    ),
    applied(f"{BUSY_RULE}.capacity", "on-demand"),
    applied(f"{IDLE_RULE}.reservation", "l4s", also={f"{IDLE_RULE}.zones": [A]}),
    applied(f"{BUSY_RULE}.zones", [B]),
    refused(f"{BUSY_RULE}.zones", [A], B, TUNE),
    applied(f"{BUSY_RULE}.disk_type", "pd-ssd"),
    applied(f"{BUSY_RULE}.disk_size_gb", 200),
    applied(f"{IDLE_RULE}.max_run_duration", "1d", also={f"{IDLE_RULE}.capacity": "flex-start"}),
    applied(f"{IDLE_RULE}.placement_policy", "close"),
    applied(f"{BUSY_CLASS}.max_count", 2),
    refused(f"{BUSY_CLASS}.max_count", 1, "l4", TUNE),
    applied(f"{BUSY_CLASS}.zones", [B]),
    refused(f"{BUSY_CLASS}.zones", [A], B, TUNE),
    applied(f"{IDLE_CLASS}.topology", "2x4", given={f"{IDLE_RULE}.machine_type": "ct5lp-hightpu-4t"}),
    applied(f"{IDLE_CLASS}.rdma", True, given=B200 | {"nccl_gib_plugin.install": True}),
    applied(f"{BUSY_CLASS}.active_migration", True),
]

BUSY_POOL, FIXED_POOL, IDLE_POOL = "node_pools.a100s", "node_pools.fixed", "node_pools.spare"
H100S = {IDLE_POOL: {"machine_type": "a3-highgpu-8g", "max_nodes": 2}}
B200S = {IDLE_POOL: {"machine_type": "a4-highgpu-8g", "max_nodes": 2, "capacity": "spot"}}
POOLS = [
    applied("node_pools.new", {"machine_type": "n2-standard-8", "nodes": 1}),
    applied(IDLE_POOL, GONE),
    refused(BUSY_POOL, GONE, "a100s", SERVE),
    applied(f"{IDLE_POOL}.machine_type", "n2-standard-8"),
    refused(f"{BUSY_POOL}.machine_type", "a2-highgpu-2g", "a100s", SERVE),
    applied(f"{IDLE_POOL}.nodes", 1, also={f"{IDLE_POOL}.max_nodes": GONE}),
    applied(f"{BUSY_POOL}.nodes", 2, also={f"{BUSY_POOL}.max_nodes": GONE}),
    refused(f"{FIXED_POOL}.nodes", 1, "fixed", CRUNCH),
    applied(f"{BUSY_POOL}.min_nodes", 1),
    applied(f"{BUSY_POOL}.max_nodes", 2),
    applied(f"{FIXED_POOL}.max_nodes", 4, also={f"{FIXED_POOL}.nodes": GONE}),
    refused(f"{BUSY_POOL}.max_nodes", 1, "a100s", SERVE),
    applied(f"{IDLE_POOL}.capacity", "spot"),
    applied(f"{BUSY_POOL}.capacity", "on-demand"),
    refused(f"{BUSY_POOL}.capacity", "spot", "capacity", SERVE),
    applied(f"{IDLE_POOL}.reservation", "l4s", also={f"{IDLE_POOL}.zones": [A]}),
    refused(f"{BUSY_POOL}.reservation", "a100s", "reservation", SERVE),
    applied(f"{IDLE_POOL}.queued_provisioning", True, also={f"{IDLE_POOL}.capacity": "flex-start"}),
    refused(f"{BUSY_POOL}.queued_provisioning", True, "a100s", SERVE, also={f"{BUSY_POOL}.capacity": "flex-start"}),
    applied(f"{IDLE_POOL}.compute_class", "idle"),
    refused(f"{BUSY_POOL}.compute_class", "idle", "a100s", SERVE),
    applied(f"{BUSY_POOL}.zones", [A, B]),
    refused(f"{BUSY_POOL}.zones", [B], A, SERVE),
    refused(f"{FIXED_POOL}.zones", [A, B], "fixed", CRUNCH),
    applied(f"{IDLE_POOL}.topology", "2x4", also={f"{IDLE_POOL}.machine_type": "ct5lp-hightpu-4t"}),
    applied(f"{IDLE_POOL}.disk_type", "pd-ssd"),
    refused(f"{BUSY_POOL}.disk_type", "pd-ssd", "disk", SERVE),
    applied(f"{IDLE_POOL}.disk_size_gb", 200),
    refused(f"{FIXED_POOL}.disk_size_gb", 200, "disk", CRUNCH),
    applied(f"{IDLE_POOL}.placement_policy", "close"),
    refused(f"{BUSY_POOL}.placement_policy", "close", "placement", SERVE),
    applied(f"{IDLE_POOL}.rdma", True, given=B200S | {"nccl_gib_plugin.install": True}),
    applied(f"{IDLE_POOL}.gpudirect", True, given=H100S),
]

QUEUED_FIRST = {"normal": 500, "low": 2000}
TEAMS = [
    applied("teams.new", {"share": 0.1}),
    applied("teams.guests", GONE),
    refused("teams.speech", GONE, QUEUED, SECRET, "volume team-speech/scratch"),
    refused("teams.audio", {"share": 2}, QUEUED, SECRET, "keep its `namespace`", also={"teams.speech": GONE}),
    applied(
        "teams.sight",
        {"namespace": "team-vision", "share": 2, "buckets": [{"name": "checkpoints", "access": "write"}]},
        also={"teams.vision": GONE},
    ),
    applied("teams.vision.members", ["group:vision@example.com"]),
    applied("teams.vision.share", 10),
    refused("teams.speech.share", 100, "guarantee", TRAIN),
    applied("teams.vision.quotas", {"g2-standard-4": 3}, also={"teams.vision.share": 1}),
    refused("teams.speech.quotas", {"g2-standard-4": 4}, "guarantee", TRAIN),
    applied("teams.guests.borrow", False),
    refused("teams.speech.borrow", False, "speech", QUEUED),
    applied("teams.speech.borrowing_limits", {"g2-standard-4": 2}),
    refused("teams.speech.borrowing_limits", {"g2-standard-4": 1}, "speech", QUEUED),
    applied("teams.speech.namespace", "team-speech"),
    applied("teams.guests.namespace", "visitors"),
    refused("teams.vision.namespace", "sight", TRAIN, VOLUME, also={"apply_manifests": []}),
    applied("teams.guests.existing_namespace", True),
    refused("teams.speech.existing_namespace", True, "team-speech/default", QUEUED),
    applied("teams.vision.buckets.+", {"name": "more"}),
    refused("teams.vision.buckets", GONE, "checkpoints", SERVE),
    applied("teams.vision.buckets.1.name", "other"),
    applied("teams.vision.buckets.0.name", "gs://checkpoints/"),
    refused("teams.vision.buckets.0.name", "other", "checkpoints", SERVE),
    applied("teams.vision.buckets.1.access", "write"),
    refused("teams.vision.buckets.0.access", "read", "checkpoints", SERVE),
    applied("job_priorities", {"normal": 500, "urgent": 2000}),
    applied("job_priorities", QUEUED_FIRST),
    refused("job_priorities", QUEUED_FIRST, "preempt", TRAIN, given={"teams.vision.share": 0.1}),
    refused("teams.vision.share", 0.1, "preempt", TRAIN, given={"job_priorities": QUEUED_FIRST}),
]

BUSY_TYPE, IDLE_TYPE = "machine_types.n1-t4", "machine_types.n1-p4"
MACHINES = [
    applied(f"{IDLE_TYPE}.base", "n1-standard-16"),
    refused(f"{BUSY_TYPE}.base", "n1-standard-4", OLD),
    applied(f"{IDLE_TYPE}.vcpus", 6),
    refused(f"{BUSY_TYPE}.vcpus", 4, OLD),
    applied(f"{IDLE_TYPE}.memory_gib", 20),
    refused(f"{BUSY_TYPE}.memory_gib", 12, OLD),
    applied(f"{IDLE_TYPE}.accelerator", "nvidia-tesla-v100"),
    refused(f"{BUSY_TYPE}.accelerator", "nvidia-tesla-v100", OLD),
    applied(f"{IDLE_TYPE}.accelerator_count", 2),
    applied(f"{BUSY_TYPE}.arch", "amd64"),
    applied("prices.g2-standard-4.usd_hour", 0.5),
    applied("prices.g2-standard-8.usd_hour_spot", 0.2),
    applied("budget_usd_hour", 1000, also={"prices": {"n1-t4": {"usd_hour": 1}, "n1-p4": {"usd_hour": 1}}}),
]

FLAVOR_LABELS = {
    "g2-standard-4": {"cloud.google.com/gke-accelerator": "nvidia-l4"},
    "n1-t4": {"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"},
    "l4": {"cloud.google.com/compute-class": "l4"},
    **{pool: {"cloud.google.com/gke-nodepool": pool} for pool in ("a100s", "fixed")},
}


def own_queues(prefix="vision", l4s=3):
    def queue(name, local, gpus, namespace="team-vision"):
        return {"name": name, "local": local, "namespace": namespace, "gpus": gpus}

    return {
        "flavors": {"cpu-only": {}, **{name: {"nodeLabels": each} for name, each in FLAVOR_LABELS.items()}},
        "queues": [
            queue(prefix, "default", {"cpu-only": 0, "g2-standard-4": l4s, "n1-t4": 1}),
            *(queue(f"{prefix}.{name}", name, {name: gpus}) for name, gpus in (("l4", 3), ("a100s", 3), ("fixed", 0))),
            queue("audio", "default", {"g2-standard-4": 2}, "team-speech"),
        ],
    }


OWN_QUEUES, QUEUE_VARS = "queues.yaml.tftpl", "kueue.config_template_vars"
OPERATOR = {"nvidia_gpu_operator": {"install": True, "chart": "chart"}}
GB300 = {
    IDLE_POOL: {
        "machine_type": "a4x-maxgpu-4g-metal",
        "nodes": 2,
        "reservation": "gb300s",
        "zones": [A],
    },
    "nvidia_dra_driver": {"chart": "chart"},
}
HIGH, MEGA = (
    {IDLE_POOL: {"machine_type": machine, "max_nodes": 2, "zones": [A], "gpudirect": True}}
    for machine in ("a3-highgpu-8g", "a3-megagpu-8g")
)
# For each add-on that comes with its hardware: that hardware, and another version.
BY_HARDWARE = {
    "nvidia_dra_driver": (GB300, "v25.8.1"),
    "gpudirect_tcpx": (HIGH, "v3.1.12"),
    "gpudirect_tcpxo": (MEGA, "v1.0.14"),
    "device_injector": (MEGA, "sha256:" + "0" * 64),
    "asapd_lite": (GB300, "v0.0.9"),
}
ADDONS = [
    refused("kueue.install", False, TRAIN, QUEUED),
    refused("kueue.existing", True, "kueue controller", TRAIN, QUEUED),
    applied("kueue.version", "v0.17.8"),
    applied("kueue.controller_memory_gib", 3),
    applied("kueue.gang_timeout", "1h"),
    applied("kueue.gang_retries", 5),
    applied("kueue.config_path", OWN_QUEUES, also={QUEUE_VARS: own_queues()}),
    refused("kueue.config_path", OWN_QUEUES, "ClusterQueue vision", TRAIN, also={QUEUE_VARS: own_queues("sight")}),
    refused(QUEUE_VARS, own_queues(l4s=1), QUEUED, also={"kueue.config_path": OWN_QUEUES}),
    refused("jobset.install", False, "jobset controller", TRAIN, QUEUED),
    refused("jobset.existing", True, "jobset controller", TRAIN, QUEUED),
    applied("jobset.version", "v0.11.1"),
    applied("jobset.controller_memory_gib", 2),
    applied("recorder.install", False),
    applied("recorder.version", "3.12.11"),
    applied("recorder.image", "registry.example.com/python:3.13"),
    applied("recorder.keep", "1s"),
    applied("jobs.max_grace_period", "10s"),
    applied("jobs.launcher_image", "registry.example.com/busybox:1.37"),
    applied("nvidia_gpu_operator.install", True, also={"nvidia_gpu_operator.chart": "chart"}),
    applied("nvidia_gpu_operator.version", "v25.3.0", given=OPERATOR),
    applied("nvidia_gpu_operator.chart", "moved-chart", given=OPERATOR),
    applied("nvidia_gpu_operator.values", {"dcgmExporter": {"enabled": False}}, given=OPERATOR),
    applied("nccl_gib_plugin.install", True, also=B200),
    applied("nccl_gib_plugin.version", "v1.0.6", given=B200 | {"nccl_gib_plugin.install": True}),
    applied("nccl_gib_plugin.existing", True),
    applied("nccl_gib_plugin.registry", "mirror.example.com", given=B200 | {"nccl_gib_plugin.install": True}),
    *(
        edit
        for name, (hardware, version) in BY_HARDWARE.items()
        for edit in (
            applied(f"{name}.install", True, given=hardware),
            applied(f"{name}.existing", True, given=hardware),
            applied(f"{name}.version", version, given=hardware),
        )
    ),
    *(
        applied(f"{name}.registry", "mirror.example.com", given=hardware)
        for name, (hardware, _) in BY_HARDWARE.items()
        if name != "nvidia_dra_driver"
    ),
    applied("nvidia_dra_driver.chart", "moved-chart", given=GB300),
    applied("nvidia_dra_driver.values", {"logVerbosity": "2"}, given=GB300),
]

CLAIM, LICENCE, NOTES = (f"apply_manifests.{index}" for index in range(3))
SECRET_TEXT = "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {key: two}}"
MANIFESTS = [
    applied("apply_manifests.+", {"content": SECRET_TEXT % ("more", "team-speech")}),
    refused("apply_manifests.+", {"content": SECRET_TEXT % ("token", "team-speech")}, SECRET, "did not create"),
    applied(NOTES, GONE),
    refused(CLAIM, GONE, VOLUME),
    applied(f"{CLAIM}.source", "moved.yaml.tftpl"),
    refused(f"{CLAIM}.source", "empty.yaml", "empty", VOLUME),
    refused(f"{NOTES}.source", "empty.yaml", "empty", "ConfigMap team-vision/notes"),
    applied(f"{LICENCE}.content", SECRET_TEXT % ("licence", "team-vision")),
    refused(f"{LICENCE}.content", SECRET_TEXT % ("other", "team-vision"), "Secret team-vision/licence", TRAIN),
    applied(f"{CLAIM}.name", "disks"),
    applied(f"{NOTES}.namespace", "team-speech"),
    refused(f"{CLAIM}.namespace", "team-speech", VOLUME),
    applied(f"{CLAIM}.template_vars.tier", "b"),
    refused(f"{CLAIM}.template_vars.claim", "other", VOLUME),
    refused(f"{CLAIM}.template_vars.mode", "ReadWriteMany", VOLUME),
    applied(f"{NOTES}.sha256", hashlib.sha256((HERE / "project" / "notes.yaml").read_bytes()).hexdigest()),
    applied(f"{NOTES}.enable", False),
    refused(f"{CLAIM}.enable", False, VOLUME),
    applied(f"{NOTES}.wait_for_rollout", False),
    applied(f"{CLAIM}.depends_on", ["licence"]),
]

ON_GKE = {"project": "sandbox", "cluster.location": "us-central1"}
ADOPTED = [
    replace(edit, adopted=True)
    for edit in (
        applied("project", "sandbox"),
        applied("cluster.name", "other"),
        applied("cluster.location", "us-central1"),
        applied("cluster.kubeconfig", "../second-kubeconfig"),
        applied("cluster.context", "sandbox"),
        applied("cluster.context", "ci", given={"cluster.kubeconfig": "../second-kubeconfig"}),
        applied("cluster.existing", True, also=ON_GKE | {"cluster.kubeconfig": GONE}),
        refused("cluster.kubeconfig", GONE, "did not create", "existing: true", also=ON_GKE),
        refused("teams.speech", GONE, QUEUED, SECRET),
        refused(f"{BUSY_LIMIT}.autoprovisioning_max_count", 3, QUEUED),
    )
]

EDITS = [*CLUSTER, *AUTOSCALING, *CLASSES, *POOLS, *TEAMS, *MACHINES, *ADDONS, *MANIFESTS, *ADOPTED]
