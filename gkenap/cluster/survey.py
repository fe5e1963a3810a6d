"""What must be true of the live cluster before a stack changes it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gkenap import labels
from gkenap.catalog.offers import is_older
from gkenap.cluster.api import Api, path
from gkenap.cluster.discovery import Discovery
from gkenap.cluster.occupants import removal_problems
from gkenap.errors import Problem, first_few

_SHOWN = 8


def survey(api: Api, before: Mapping[str, Any], now: Mapping[str, Any]) -> list[Problem]:
    """`before` and `now` are inventories: the last run's, if there was one, and this one's."""
    discovery = Discovery(api)
    had = {_identity(line) for line in before.get("objects", [])}
    new = [line for line in now["objects"] if _identity(line) not in had]
    return [
        *_version_problems(api, now["needs_version"]),
        *_unknown_kinds(discovery, now["kinds"]),
        *_foreign_objects(api, discovery, new, now["owner"]),
        *_stranded_versions(api, before.get("crds", {}), now["crds"]),
        *removal_problems(api, set(before.get("holders", [])) - set(now["holders"]), now["owner"]),
    ]


def _identity(line: str) -> tuple[str, str]:
    api_version, rest = line.split(" ", 1)
    return api_version.rpartition("/")[0], rest


def _version_problems(api: Api, needs: Sequence[str]) -> Iterator[Problem]:
    version = api.get("/version")["gitVersion"] if needs else ""
    if "-gke." in version and is_older(version, needs[0]):
        rule = f"{needs[1]} needs GKE {needs[0]} or later, and the cluster runs {version}"
        yield Problem("cluster.version", rule, "raise cluster.version, or upgrade the cluster")


def _unknown_kinds(discovery: Discovery, kinds: Sequence[str]) -> Iterator[Problem]:
    for line in kinds:
        api_version, kind = line.split(" ", 1)
        if not discovery.url(api_version, kind):
            yield Problem(
                f"{kind} in {api_version}",
                "is not served by the cluster, and no CRD in this stack defines it",
                "check the spelling, add its CRD, or name what installs it in the entry's depends_on",
            )


def _stranded_versions(
    api: Api, before: Mapping[str, Sequence[str]], now: Mapping[str, Sequence[str]]
) -> Iterator[Problem]:
    """The API server would refuse such a CRD in the middle of an upgrade, with the controller half replaced."""
    for name, versions in now.items():
        url = path("apiextensions.k8s.io/v1", "customresourcedefinitions", name=name)
        live = api.find(url) if before.get(name) != versions else None
        if dropped := [
            each for each in (live or {}).get("status", {}).get("storedVersions", []) if each not in versions
        ]:
            yield Problem(
                f"CRD {name}",
                f"may still have objects stored as {', '.join(dropped)}, which the new release no longer has",
                "upgrade through a release that has both versions and migrate the objects; or, if there are none, "
                f"run `kubectl delete crd {name}`",
            )


def _foreign_objects(api: Api, discovery: Discovery, lines: Sequence[str], owner: str) -> Iterator[Problem]:
    urls = {line: url for line in lines if (url := discovery.url(*line.split(" ", 3)))}
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(api.find, urls.values()))
    foreign = [
        "/".join(part for part in line.split(" ", 3)[1:] if part != "-")
        for line, live in zip(urls, found, strict=True)
        if live and live["metadata"].get("labels", {}).get(labels.OWNER) != owner
    ]
    if foreign:
        shown = first_few(foreign, _SHOWN)
        yield Problem(
            "cluster",
            f"already has {shown}, which this stack did not create and would later delete",
            "for someone else's Kueue or JobSet, set `existing: true` on it; otherwise take the objects out of the "
            f"stack, or hand them over with `kubectl label --overwrite KIND NAME {labels.OWNER}={owner}`",
        )


def interrupted_releases(api: Api, releases: Sequence[str]) -> list[str]:
    """The URLs of Helm's records of operations that never ended. Helm refuses all others while one is there."""
    urls = []
    for namespace, name in (release.split("/") for release in releases):
        pending = f"owner=helm,name={name},status in (pending-install,pending-upgrade,pending-rollback)"
        records = api.items(path("v1", "secrets", namespace), labelSelector=pending)
        urls += [path("v1", "secrets", namespace, record["metadata"]["name"]) for record in records]
    return urls
