"""The environment variables of a job's container."""

import re
from collections.abc import Collection, Mapping

from gkenap.jobs.preflight import REPLICATED_JOB, Placement
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.resources import GPU, TPU

_TORCH_PORT = "29500"
_JAX_PORT = "8476"


def environment(placement: Placement, defaults: Mapping[str, str]) -> list[Json]:
    """The container's `env`. The job's own variables take the place of ours, and of these defaults."""
    job = placement.job
    offered = _rendezvous(placement) | {name: {"value": value} for name, value in defaults.items()}
    ours = {name: value for name, value in offered.items() if name not in {*job.env, *job.secret}}
    defined = {*ours, *job.env, *job.secret}
    env = [{"name": name, **value} for name, value in ours.items()]
    env += [{"name": name, "value": literal(str(value), defined)} for name, value in job.env.items()]
    for name, reference in job.secret.items():
        secret, _, key = reference.partition("/")
        env.append({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
    return env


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
