"""Whether a JobSet could start on an idle cluster, from the objects alone. This imports nothing of the product.

The product asks how much a queue can reach. This instead charges the job, and follows the charge up the cohorts.
tests/e2e/test_own_queues.py holds `admitted_to` to the real Kueue. Nodes are those of the sandbox's stand-in NAP.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import permutations
from math import inf

from sandbox import classes, fit, gke, machines, steering
from sandbox import labels as names
from sandbox.pools import Cluster, Pool


class Kueue:
    def __init__(self, objects, *, own_labels_only):
        self._own_labels_only = own_labels_only
        self._objects, self._children = {}, defaultdict(list)
        for body in objects:
            self._objects[body["kind"], body["metadata"]["name"]] = body
            if parent := _parent(body):
                self._children[parent].append(body)

    def flavor(self, name):
        return self._objects["ResourceFlavor", name]["spec"]

    def admitted_to(self, queue_name, namespace, count, pod):
        """The flavors that `count` Pods get; none if they are never admitted."""
        queue = self._objects["ClusterQueue", queue_name]
        groups = queue["spec"]["resourceGroups"]
        asked = {k: fit.quantity(v) * count for k, v in pod["containers"][0]["resources"]["requests"].items()}
        covered = {name for group in groups for name in group["coveredResources"]}
        if not self._is_open(queue["spec"], namespace) or any(asked[name] for name in asked.keys() - covered):
            return set()
        asked["pods"], chosen = count, set()
        for group in groups:
            if wanted := {name: asked[name] for name in group["coveredResources"] if name in asked}:
                flavors = [each["name"] for each in group["flavors"]]
                climbs = {
                    flavor: max(self._climb(queue, flavor, *pair) for pair in wanted.items())
                    for flavor in flavors
                    if self._suits(pod, flavor, flavors)
                }
                if not (fitting := [flavor for flavor, climb in climbs.items() if climb < inf]):
                    return set()
                is_choosy = queue["spec"].get("flavorFungibility", {}).get("whenCanBorrow") == "TryNextFlavor"
                chosen.add(min(fitting, key=climbs.get) if is_choosy else fitting[0])
        return chosen

    def _is_open(self, spec, namespace):
        flavors = [each["name"] for group in spec["resourceGroups"] for each in group["flavors"]]
        selector = spec.get("namespaceSelector")
        if selector is None or "stopPolicy" in spec or any(("ResourceFlavor", f) not in self._objects for f in flavors):
            return False
        labels = self._objects["Namespace", namespace]["metadata"]["labels"] | {
            "kubernetes.io/metadata.name": namespace
        }
        return selector.get("matchLabels", {}).items() <= labels.items() and fit.matches(
            selector.get("matchExpressions", ()), labels
        )

    def _suits(self, pod, name, group):
        flavor = self.flavor(name)
        labels = flavor.get("nodeLabels", {})
        keys = {
            key
            for each in ([name] if self._own_labels_only else group)
            for key in self.flavor(each).get("nodeLabels", ())
        }
        tolerant = {"tolerations": pod["tolerations"] + flavor.get("tolerations", [])}
        terms = [[rule for rule in term if rule["key"] in keys] for term in fit.required_terms(pod) or [[]]]
        return (
            all(fit.tolerates(tolerant, t) or t["effect"] == "PreferNoSchedule" for t in flavor.get("nodeTaints", ()))
            and all(labels.get(key) == value for key, value in pod["nodeSelector"].items() if key in keys)
            and any(fit.matches(term, labels) for term in terms)
        )

    def _climb(self, holder, flavor, resource, charge):
        """How many cohorts up the charge is first within what is there; infinite if it breaks a limit."""
        within = []
        while True:
            has, offers = self._holdings(holder, flavor, resource)
            within.append(charge <= has)
            if not (parent := _parent(holder)):
                return within.index(True) if within[-1] else inf
            if charge - has > _setting(holder, flavor, resource, "borrowingLimit", inf):
                return inf
            charge = max(0, charge - (has - offers))
            holder = self._objects.get(("Cohort", parent), {"kind": "Cohort", "metadata": {"name": parent}, "spec": {}})

    def _holdings(self, holder, flavor, resource):
        """What it has, with all that is offered from below, and what it offers upwards."""
        below = self._children[holder["metadata"]["name"]] if holder["kind"] == "Cohort" else ()
        has = _setting(holder, flavor, resource, "nominalQuota", 0)
        has += sum(self._holdings(child, flavor, resource)[1] for child in below)
        return has, min(has, _setting(holder, flavor, resource, "lendingLimit", has))


def _parent(body):
    spec = body.get("spec", {})
    return spec.get("cohortName") or spec.get("parentName")


def _setting(holder, flavor, resource, field, default):
    for group in holder["spec"].get("resourceGroups", ()):
        for entry in (entry for each in group["flavors"] if each["name"] == flavor for entry in each["resources"]):
            if entry["name"] == resource and field in entry:
                return fit.quantity(entry[field])
    return default


class Nodes:
    """The nodes that a cluster has or would make, given a stack's limits, `node_pools` and ComputeClasses."""

    def __init__(self, limits, node_pools, compute_classes):
        self._cluster = Cluster(nap=True, limits=limits)
        self._classes = {body["metadata"]["name"]: body for body in compute_classes}
        zones = self._cluster.zones
        self._static = [Pool(machines.find("e2-standard-4"), zones, name="system")] + [
            Pool(
                machines.find(pool["machine_type"]),
                zones,
                pool["capacity"],
                {"gkenap/pool": name},
                (fit.taint("gkenap/pool", name),),
                name=name,
            )
            for name, pool in node_pools.items()
        ]

    def chances(self, pod, flavors):
        """Whether the Pod gets a node once it has these ResourceFlavors' labels and tolerations.

        Kueue adds them in no fixed order, so there are two answers if flavors disagree on a label.
        """
        answers = set()
        for order in permutations(flavors):
            added = {key: value for flavor in order for key, value in flavor.get("nodeLabels", {}).items()}
            tolerations = [*pod["tolerations"], *(each for flavor in order for each in flavor.get("tolerations", ()))]
            answers.add(self._hosts(pod | {"nodeSelector": pod["nodeSelector"] | added, "tolerations": tolerations}))
        return answers

    def _hosts(self, pod):
        if not gke.validate({"apiVersion": "", "kind": "", "request": {"uid": "", "object": {"spec": pod}}})[
            "response"
        ]["allowed"]:
            return False
        pod, pools = gke.with_defaults(pod), list(self._static)
        (wish,) = steering.wishes(pod)
        with suppress(steering.Refusal):
            if name := wish.get(names.COMPUTE_CLASS):
                pools += classes.pools_for(pod, wish, self._classes.get(name, {}), self._cluster)
            else:
                pools += steering.pools_for(pod, wish, self._cluster)
        needs = fit.requests(pod)
        return any(not pool.room(zone).objection(pod, needs) for pool in pools for zone in pool.zones)
