"""What a container finds around it: the programs of its image, its volumes, and its service account."""

import os
import sys
from pathlib import Path

from sandbox import environment, tools
from sandbox.api import Json, dig
from sandbox.control_plane import ControlPlane
from sandbox.isolation import MOUNT_ROOT

_ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"


def image_name(container: Json) -> str:
    return str(container["image"].partition("@")[0].rpartition("/")[2].partition(":")[0])


def is_recorder(pod: Json) -> bool:
    return bool(dig(pod, "metadata.labels", {}).get("app.kubernetes.io/name") == "gkenap-recorder")


def is_foreign(pod: Json, sidecar: Json) -> bool:
    """Whether a sidecar's programs are in an image of its own, for which the host cannot stand in."""
    return image_name(sidecar) not in {"busybox", *map(image_name, pod["spec"]["containers"])}


def pull_error(image: str, outages: set[str]) -> str:
    """What containerd says when it cannot pull the image; empty if it can."""
    image = image if "/" in image else f"docker.io/library/{image}"
    failed = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}"'
    if image.partition("/")[0] in outages:
        return f"{failed}: unexpected status from HEAD request to https://registry/v2/: 503 Service Unavailable"
    return f"rpc error: code = NotFound desc = {failed}: {image}: not found" if "does-not-exist" in image else ""


def search_path(container: Json, usual: str) -> str:
    """The image's PATH. Only busybox's image has busybox, and a distroless one has nothing but Python."""
    if "distroless" in container["image"]:
        return str(Path(sys.executable).parent)
    return os.pathsep.join([usual, str(tools.BUSYBOX.parent)]) if image_name(container) == "busybox" else usual


def hidden_shells(container: Json) -> dict[str, str]:
    shells = ("/bin/sh", "/bin/bash") if "distroless" in container["image"] else ()
    return {str(Path(shell).resolve()): os.devnull for shell in shells}


def volume_mounts(plane: ControlPlane, pod: Json, container: Json, folder: Path) -> dict[str, str]:
    """The folder for each of the container's emptyDirs and ConfigMaps that can be mounted, made ready."""
    volumes, mounts = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}, {}
    for mount in container.get("volumeMounts", ()):
        volume, source = volumes[mount["name"]], folder / mount["name"]
        if mount["mountPath"].startswith(MOUNT_ROOT) and ("emptyDir" in volume or "configMap" in volume):
            source.mkdir(parents=True, exist_ok=True)
            mounts[mount["mountPath"]] = str(source)
            if ref := volume.get("configMap"):
                data = environment.read(plane.api, pod["metadata"]["namespace"], "configmap", ref["name"])
                for item in ref.get("items") or [{"key": key, "path": key} for key in data]:
                    (source / item["path"]).parent.mkdir(parents=True, exist_ok=True)
                    (source / item["path"]).write_text(data[item["key"]])
    return mounts


def stock_python(plane: ControlPlane, pod: Json, folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The variables and mounts of a container that has Python, no package at all, and its service account."""
    tools.write_script(folder / "bin" / "python3", f'#!/bin/sh\nexec {Path(sys.executable).resolve()} -S "$@"\n')
    (account := folder / "account").mkdir(exist_ok=True)
    (account / "token").write_text(plane.account_token(pod))
    (account / "ca.crt").write_bytes(plane.authority.cert.read_bytes())
    host, port = plane.endpoint.split(":")
    env = {"PATH": str(folder / "bin"), "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    return env, {_ACCOUNT: str(account)}
