"""What the autoscaler writes about a waiting Pod: events and annotations, each said once."""

import logging
from collections import Counter

from sandbox import labels as gke
from sandbox.api import Api, Json, dig, key_of, now, pod_path
from sandbox.pools import Pool
from sandbox.scale_up import Cause, Outcome, ScaleUp

log = logging.getLogger("sandbox")

_UNHELPABLE = gke.GKE + "cluster_autoscaler_unhelpable_"


class Announcer:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._said: dict[str, set[object]] = {}

    def attend_to(self, waiting: list[Json]) -> None:
        """Forgets what was said of any other Pod."""
        self._said = {uid: self._said.get(uid, set()) for uid in (pod["metadata"]["uid"] for pod in waiting)}

    def failed(self, pod: Json, scale_up: ScaleUp, pool: Pool, zone: str, cause: Cause) -> None:
        if self._is_news(pod, (cause, pool.capacity)):
            self._triggered(pod, scale_up, pool, zone)
            message = (
                f"Node scale up in zones {zone} associated with this pod failed: {cause.event}. "
                "Pod is at risk of not being scheduled."
            )
            self._api.event(pod, "cluster-autoscaler", "FailedScaleUp", message, warning=True)

    def helped(self, pod: Json, scale_up: ScaleUp, pool: Pool, zone: str) -> None:
        self._triggered(pod, scale_up, pool, zone)
        if dig(pod, "metadata.annotations", {}).get(_UNHELPABLE + "until") == "Inf":
            self._api.patch(pod_path(pod), {"metadata": {"annotations": {_UNHELPABLE + "until": now()}}})

    def declined(self, pod: Json, needs: Counter[str], scale_up: ScaleUp, outcome: Outcome) -> None:
        if not self._is_news(pod, outcome.refusal):
            return
        log.info("no node for %s: %s", key_of(pod), outcome.refusal)
        # As on GKE, the event speaks only of pools that exist. NAP's own reason is not in it.
        pools = {pool.name: pool for pool in scale_up.existing() + [pool for pool, _, _ in outcome.failures[:1]]}
        tally = Counter(
            scale_up.check(pod, needs, pool)[1] or "in backoff after failed scale-up" for pool in pools.values()
        )
        message = "pod didn't trigger scale-up: " + ", ".join(f"{count} {why}" for why, count in tally.items())
        self._api.event(pod, "cluster-autoscaler", "NotTriggerScaleUp", message)
        marks = {_UNHELPABLE + "since": now(), _UNHELPABLE + "until": "Inf"}
        self._api.patch(pod_path(pod), {"metadata": {"annotations": marks}})

    def _triggered(self, pod: Json, scale_up: ScaleUp, pool: Pool, zone: str) -> None:
        size = len(scale_up.fleet.members(pool))
        group = f"projects/sandbox/zones/{zone}/instanceGroups/gke-{scale_up.cluster.name}-{pool.name}-grp"
        sizes = f"{size}->{size + scale_up.step(pool)} (max: {pool.maximum})"
        message = f"pod triggered scale-up: [{{https://www.googleapis.com/compute/v1/{group} {sizes}}}]"
        self._api.event(pod, "cluster-autoscaler", "TriggeredScaleUp", message)

    def _is_news(self, pod: Json, topic: object) -> bool:
        said = self._said[pod["metadata"]["uid"]]
        news = topic not in said
        said.add(topic)
        return news
