"""Edits of topology-aware flavors. Kueue lets nothing that such a flavor says of its nodes be changed in place.

Under another name, its quota would no longer count the jobs that run. So it is made anew under the same one, which
Kueue takes for a flavor that was missing for a moment: it admits nothing meanwhile, and evicts nothing.
"""

from collections.abc import Collection, Iterator, Mapping

from gkenap.cluster.api import Api, ApiError, path
from gkenap.kube.fields import Json, dig, mapping, mappings_at
from gkenap.kube.objects import Key
from gkenap.kube.workloads import Workload

_FIXED_FIELDS = ("topologyName", "nodeLabels", "tolerations")


def differs_in_fixed_fields(live: Json, planned: Json) -> bool:
    """Whether two ResourceFlavors differ in what a topology makes immutable."""
    return planned["kind"] == "ResourceFlavor" and any(
        (dig(live, "spec", name) or None) != (dig(planned, "spec", name) or None) for name in _FIXED_FIELDS
    )


def flavors_to_remake(live: Mapping[Key, Json], planned: Mapping[Key, Json]) -> list[Json]:
    """The planned flavors that the API server would refuse as edits of the live ones."""
    return [
        body
        for key, body in sorted(planned.items())
        if dig(live.get(key), "spec", "topologyName") and differs_in_fixed_fields(live[key], body)
    ]


def remake_flavors(api: Api, flavors: Collection[Json]) -> None:
    """Puts each flavor in the place of the live one of its name, ahead of Pulumi."""
    for flavor in flavors:
        name, version = flavor["metadata"]["name"], flavor["apiVersion"]
        url = path(version, "resourceflavors", name=name)
        if not (live := api.find(url)) or not differs_in_fixed_fields(live, flavor):
            continue
        marks = {part: mapping(live, "metadata", part) for part in ("labels", "annotations")}
        _call_unless({404}, api, "DELETE", url)
        # Kueue would keep it for as long as a queue names it.
        while going := api.find(url):
            going["metadata"]["finalizers"] = []
            _call_unless({404, 409}, api, "PUT", url, going)
        _call_unless(
            {409}, api, "POST", path(version, "resourceflavors"), flavor | {"metadata": {"name": name, **marks}}
        )
        # Kueue makes a job's Workload again, and the job then waits under the new flavor's rules.
        for workload in _awaiting_placement(api.items(path(version, "workloads")), name):
            _call_unless({404}, api, "DELETE", path(version, "workloads", workload.namespace, workload.name))


def _awaiting_placement(workloads: Collection[Json], flavor: str) -> Iterator[Workload]:
    """Those with quota and no Pods yet, which Kueue meant to place when their queued nodes came."""
    for workload in map(Workload, workloads):
        assigned = mappings_at(workload, "status", "admission", "podSetAssignments")
        is_delayed = any(each.get("delayedTopologyRequest") == "Pending" for each in assigned)
        if is_delayed and workload.owner and workload.holds_quota and flavor in workload.flavors:
            yield workload


def _call_unless(harmless: Collection[int], api: Api, method: str, url: str, body: Json | None = None) -> None:
    try:
        api.call(method, url, body, {"fieldManager": "gkenap"} if body else None)
    except ApiError as error:
        if error.status not in harmless:
            raise
