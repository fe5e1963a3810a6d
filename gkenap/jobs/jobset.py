"""The JobSet for an accepted job."""

import re
from collections.abc import Collection
from copy import deepcopy

from gkenap.addons import addon_types
from gkenap.catalog.allocatable import pods_per_machine, scratch_gib
from gkenap.jobs import launcher
from gkenap.jobs.hardware import Hardware
from gkenap.jobs.preflight import REPLICATED_JOB, Placement
from gkenap.jobs.values import Mount
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.kinds import JOBSET_API
from gkenap.kube.launcher import INTERRUPTED
from gkenap.kube.names import user_label
from gkenap.kube.resources import GPU, TPU
from gkenap.profile import Profile

CONTAINER = "main"
_TORCH_PORT = "29500"
_JAX_PORT = "8476"
# A node that reboots refuses its own Pods until its accelerators are back, which Kubernetes counts as a crash. So
# they are to be given up before it returns, and not after the usual five minutes.
_SHORT_SILENCE = {
    "key": "node.kubernetes.io/unreachable",
    "operator": "Exists",
    "effect": "NoExecute",
    "tolerationSeconds": 30,
}
# The installer and the job reach a new node together. The NCCL settings are the installed plugin's own.
_WITH_GIB = """\
settings=/usr/local/gib/scripts/set_nccl_env.sh
for _ in {1..300}; do [ -e $settings ] && break; sleep 1; done
source $settings || exit
export LD_LIBRARY_PATH=/usr/local/nvidia/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$@"
"""


def build_jobset(placement: Placement, profile: Profile, image: str, user: str = "") -> Json:
    """The JobSet that runs an accepted job in that image. The cluster refuses it unless `user`, if any, sends it."""
    job, hardware = placement.job, placement.hardware
    own_labels = {labels.TEAM: placement.team.name, labels.QUEUE: placement.queue, labels.PRIORITY: placement.priority}
    annotations = {labels.HARDWARE: _describe(hardware), **({labels.USER: user} if user else {})}
    billed = {labels.TEAM: placement.team.name, labels.USER: user_label(user), labels.JOB: job.name}
    pod = _pod(placement, profile, image)
    pod["metadata"]["labels"] = {key: value for key, value in billed.items() if value}
    if hardware.topology and hardware.nodes > 1:
        # A multi-host slice is one node pool, and a slice's Pods must all be in it.
        annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"] = labels.NODE_POOL
    if hardware.flavor.queued and (seconds := hardware.node_request.lease_seconds):
        annotations["provreq.kueue.x-k8s.io/maxRunDurationSeconds"] = str(seconds)
    job_spec = {
        "parallelism": hardware.nodes,
        "completions": hardware.nodes,
        "completionMode": "Indexed",
        "backoffLimit": 0,
        **({"activeDeadlineSeconds": placement.limit_seconds} if placement.limit_seconds else {}),
        # Gives an interruption a failure reason of its own, which the JobSet's rule below tells from a crash.
        "podFailurePolicy": {
            "rules": [
                {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
                {
                    "action": "FailJob",
                    "onExitCodes": {"containerName": CONTAINER, "operator": "In", "values": [INTERRUPTED]},
                },
            ]
        },
        "template": pod,
    }
    rules = [
        {
            "name": "preempted",
            "action": "RestartJobSetAndIgnoreMaxRestarts",
            "onJobFailureReasons": ["PodFailurePolicy"],
        },
        {"name": "timeLimit", "action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]},
    ]
    return {
        "apiVersion": JOBSET_API,
        "kind": "JobSet",
        "metadata": {
            "name": job.name,
            "namespace": placement.team.namespace,
            "labels": {key: value for key, value in own_labels.items() if value},
            "annotations": annotations,
        },
        "spec": {
            "ttlSecondsAfterFinished": job.expire_seconds,
            "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
            "failurePolicy": {"maxRestarts": job.restarts, "rules": rules},
            "replicatedJobs": [{"name": REPLICATED_JOB, "replicas": hardware.slices, "template": {"spec": job_spec}}],
        },
    }


def _describe(hardware: Hardware) -> str:
    """What `job list` shows of the hardware."""
    what = hardware.flavor.hardware_name(hardware.node_request)
    count = f"{hardware.slices} slices of {hardware.nodes}x" if hardware.slices > 1 else f"{hardware.nodes}x"
    return " ".join(filter(None, [count, what, hardware.topology, hardware.capacity]))


def _pod(placement: Placement, profile: Profile, image: str) -> Json:
    job, hardware = placement.job, placement.hardware
    mounts = job.mounts
    volumes = [
        ({"emptyDir": {"medium": "Memory"}}, "/dev/shm", False),
        *((_volume(mount), mount.target, mount.read_only) for mount in mounts),
    ]
    nics = hardware.flavor.rdma_nics
    for path, target in _host_paths(hardware, profile).items():
        volumes.append(({"hostPath": {"path": path, "type": "DirectoryOrCreate"}}, target, True))
    container = _container(placement, image)
    # Over its own limit, a Pod has crashed. A full node's eviction would count as preemption, and restart for ever.
    # Only a Kueue that we configured is known to leave ephemeral-storage out of its quotas.
    if hardware.flavor.boot_disk_gib and profile.queueing != "custom" and not profile.has_existing("kueue"):
        machines = hardware.flavor.possible_machines(hardware.node_request)
        gpus, disk = hardware.node_request.gpus, hardware.flavor.boot_disk_gib
        scratch = min(
            scratch_gib(each, disk) // (max(1, pods_per_machine(each, gpus)) if gpus else 1) for each in machines
        )
        container["resources"]["limits"]["ephemeral-storage"] = f"{scratch}Gi"
        container["resources"]["requests"] |= {"ephemeral-storage": "0"}
    container["volumeMounts"] = [
        {"name": f"volume-{index}", "mountPath": target, "readOnly": read_only}
        for index, (_, target, read_only) in enumerate(volumes)
    ] + [dict(launcher.MOUNT)]
    launch = launcher.Launch(
        slices=hardware.slices,
        nodes=hardware.nodes,
        grace=placement.grace_seconds,
        most_restarts=job.restarts + job.free_restarts,
    )
    spec: Json = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": placement.grace_seconds,
        "enableServiceLinks": False,
        "nodeSelector": placement.scheduling["nodeSelector"],
        "tolerations": [
            *placement.scheduling["tolerations"],
            *([dict(_SHORT_SILENCE)] if hardware.machine.device else []),
        ],
        "containers": [container],
        "initContainers": [launcher.installer(launch, profile.jobs.launcher_image, hardware.request)],
        "volumes": [{"name": f"volume-{index}", **volume} for index, (volume, _, _) in enumerate(volumes)]
        + [deepcopy(launcher.VOLUME)],
    }
    if account := job.service_account or placement.team.service_account:
        spec["serviceAccountName"] = account
    if job.image_pull_secret:
        spec["imagePullSecrets"] = [{"name": name} for name in job.image_pull_secret]
    if nics:
        spec["resourceClaims"] = [{"name": "rdma", "resourceClaimTemplateName": labels.rdma_claim(nics)}]
    if affinity := placement.scheduling["affinity"]:
        spec["affinity"] = affinity
    # The autoscaler would otherwise evict a small job to pack nodes more tightly.
    annotations = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", **hardware.pod_annotations}
    if any(mount.scheme == "gs" for mount in mounts):
        # With requests of its own, the injected sidecar would not fit beside a Pod that takes the whole machine.
        unsized = {f"gke-gcsfuse/{name}-request": "0" for name in ("cpu", "memory", "ephemeral-storage")}
        annotations |= {"gke-gcsfuse/volumes": "true", **unsized}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def _host_paths(hardware: Hardware, profile: Profile) -> dict[str, str]:
    """The folders of the node that the job mounts. On a class with RDMA, gIB is there even without its add-on."""
    paths = dict(labels.GIB_HOST_PATHS) if hardware.flavor.rdma_nics else {}
    for name, addon in addon_types().items():
        paths |= addon.host_paths(hardware.machine) if name in profile.addons else {}
    return paths


def _volume(mount: Mount) -> Json:
    if mount.scheme == "secret":
        return {"secret": {"secretName": mount.source}}
    if not mount.scheme:
        return {"persistentVolumeClaim": {"claimName": mount.source, "readOnly": mount.read_only}}
    options = "implicit-dirs" + (f",only-dir={mount.folder}" if mount.folder else "")
    attributes = {"bucketName": mount.source, "mountOptions": options}
    return {
        "csi": {"driver": "gcsfuse.csi.storage.gke.io", "readOnly": mount.read_only, "volumeAttributes": attributes}
    }


def _container(placement: Placement, image: str) -> Json:
    job, hardware = placement.job, placement.hardware
    ours = {name: value for name, value in _rendezvous(placement).items() if name not in {*job.env, *job.secret}}
    defined = {*ours, *job.env, *job.secret}
    env = [{"name": name, **value} for name, value in ours.items()]
    env += [{"name": name, "value": literal(str(value), defined)} for name, value in job.env.items()]
    for name, reference in job.secret.items():
        secret, _, key = reference.partition("/")
        env.append({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
    command = job.argv
    requests = hardware.request.quantities()
    resources: Json = {
        "requests": requests,
        "limits": {name: value for name, value in requests.items() if name != "cpu"},
    }
    security: Json = {"privileged": False, "allowPrivilegeEscalation": False}
    if hardware.flavor.rdma_nics:
        command = ["/bin/bash", "-c", _WITH_GIB, "gib", *command]
        resources["claims"] = [{"name": "rdma"}]
        security["capabilities"] = {"add": ["IPC_LOCK"]}
    return {
        "name": CONTAINER,
        "image": image,
        "command": [*launcher.prefix(defined), *(literal(argument, defined) for argument in command)],
        "env": env,
        "resources": resources,
        "securityContext": security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _rendezvous(placement: Placement) -> dict[str, Json]:
    """What torchrun, `init_process_group` and JAX read to find the other ranks."""
    name, hardware = placement.job.name, placement.hardware
    first = f"{name}-{REPLICATED_JOB}-0-0.{name}"
    nodes = {"value": str(hardware.nodes)}
    rank = {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{labels.COMPLETION_INDEX}']"}}}
    torch: dict[str, Json] = {
        "NNODES": nodes,
        "NODE_RANK": rank,
        "NPROC_PER_NODE": {"value": str(placement.job.gpus or hardware.request.get(GPU, 1))},
        "MASTER_ADDR": {"value": first},
        "MASTER_PORT": {"value": _TORCH_PORT},
    }
    torch |= {key: {"value": literal(str(value), torch)} for key, value in placement.job.env.items() if key in torch}
    variables: dict[str, Json] = {"JOB_NAME": {"value": name}, "PYTHONUNBUFFERED": {"value": "1"}, **torch}
    if hardware.machine.device == TPU:
        # GKE tells the TPU runtime about the slice, and JAX asks the runtime; its variables would override that.
        index = {"valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{labels.JOB_INDEX}']"}}}
        variables |= {"NUM_SLICES": {"value": str(hardware.slices)}, "SLICE_ID": index}
    else:
        variables |= {
            "JAX_COORDINATOR_ADDRESS": {"value": f"{first}:{_JAX_PORT}"},
            "JAX_NUM_PROCESSES": nodes,
            "JAX_PROCESS_ID": rank,
        }
    if hardware.slices == 1:
        variables |= {"WORLD_SIZE": nodes, "RANK": rank, "LOCAL_RANK": {"value": "0"}}
        variables |= {f"PET_{key}": value for key, value in torch.items()}
    return variables


def literal(text: str, variables: Collection[str]) -> str:
    """The text, escaped if the kubelet would expand a `$(NAME)` or a `$$` in it, so that it arrives as typed."""
    # Upper-case names stand for the variables that Kubernetes and GKE add later.
    expands = any(name in variables or re.fullmatch("[A-Z0-9_]+", name) for name in re.findall(r"\$\(([^)]*)\)", text))
    return text.replace("$", "$$") if expands or "$$" in text else text
