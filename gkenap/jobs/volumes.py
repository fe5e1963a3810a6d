"""The volumes of a job's Pod, and where its container mounts them."""

from collections.abc import Mapping, Sequence

from gkenap.jobs.values import Mount
from gkenap.kube.fields import Json


def volumes_and_mounts(mounts: Sequence[Mount], host_paths: Mapping[str, str]) -> tuple[list[Json], list[Json]]:
    """Shared memory, what the job mounts, and those of the node's folders whose place the job leaves free."""
    taken = {mount.target for mount in mounts}
    sources: list[tuple[Json, str, bool]] = [
        ({"emptyDir": {"medium": "Memory"}}, "/dev/shm", False),
        *((_source(mount), mount.target, mount.read_only) for mount in mounts),
        *(
            ({"hostPath": {"path": path, "type": "DirectoryOrCreate"}}, target, True)
            for path, target in host_paths.items()
            if target not in taken
        ),
    ]
    named = {f"volume-{index}": source for index, source in enumerate(sources)}
    return (
        [{"name": name, **source} for name, (source, _, _) in named.items()],
        [{"name": name, "mountPath": target, "readOnly": only} for name, (_, target, only) in named.items()],
    )


def bucket_annotations(mounts: Sequence[Mount]) -> dict[str, str]:
    """What has GKE add the sidecar that mounts buckets."""
    if not any(mount.scheme == "gs" for mount in mounts):
        return {}
    # With requests of its own, it would not fit beside a Pod that takes the whole machine.
    unsized = {f"gke-gcsfuse/{name}-request": "0" for name in ("cpu", "memory", "ephemeral-storage")}
    return {"gke-gcsfuse/volumes": "true", **unsized}


def _source(mount: Mount) -> Json:
    if mount.scheme == "secret":
        return {"secret": {"secretName": mount.source}}
    if not mount.scheme:
        return {"persistentVolumeClaim": {"claimName": mount.source, "readOnly": mount.read_only}}
    options = "implicit-dirs" + (f",only-dir={mount.folder}" if mount.folder else "")
    attributes = {"bucketName": mount.source, "mountOptions": options}
    return {
        "csi": {"driver": "gcsfuse.csi.storage.gke.io", "readOnly": mount.read_only, "volumeAttributes": attributes}
    }
