"""The Kubernetes side: one Pulumi resource for each object, joined by explicit dependencies."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pulumi
import pulumi_kubernetes as kubernetes

from gkenap.cluster.kubeconfig import gke_kubeconfig
from gkenap.components.checks import Guard, Survey, WebhookGate
from gkenap.install.bundle import Bundle, is_kept, secret_fields
from gkenap.install.inventory import cluster_identity, inventory
from gkenap.install.objects import HELM_RELEASE, RBAC_GROUP, Item, Key
from gkenap.plan.build import Plan
from gkenap.plan.context import mode_of
from gkenap.profile import Connection

_ONE_VERSION = ("", "apps", "batch", RBAC_GROUP, "apiextensions.k8s.io", "apiregistration.k8s.io")
_USUAL_VERSIONS = ("v1alpha1", "v1alpha2", "v1beta1", "v1beta2", "v1", "v2")


class Installation(pulumi.ComponentResource):
    """`connection` has the fields of a `Connection`. Everything is created after `after`, and deleted before it."""

    provider: kubernetes.Provider
    resources: dict[Key, pulumi.Resource]

    def __init__(
        self,
        name: str,
        plan: Plan,
        bundle: Bundle,
        connection: pulumi.Input[dict[str, str]],
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("gkenap:index:Installation", name, None, opts)
        self._prefix, self._plugin_version, self._bundle = name, version("pulumi-kubernetes"), bundle
        known = pulumi.Output.from_input(connection)
        # The provider runs no check of ours, so these reach the cluster themselves.
        info = plan.profile.cluster
        access = {
            "cluster": {"name": info.name, "location": info.location, "project": info.project},
            "connection": known,
        }
        stock = inventory(plan, bundle)
        survey = Survey(name, access | stock, pulumi.ResourceOptions(parent=self, depends_on=list(after)))
        self.provider = self._new_provider(plan, known, survey)
        self.resources = {}
        order = bundle.order
        for key in (key for stage in order.stages for key in stage):
            needs = [self.resources[needed] for needed in sorted(order.needs[key])] or [survey]
            if gate := order.gates.get(key):
                bodies = json.dumps([probe.body for probe in gate.probes])
                props = {
                    "service": f"{key.name}.{key.namespace}.svc",
                    "revision": gate.revision,
                    "probes": pulumi.Output.secret(bodies) if any(map(secret_fields, gate.probes)) else bodies,
                }
                child = pulumi.ResourceOptions(parent=self, depends_on=needs)
                self.resources[key] = WebhookGate(f"{name}:{key.namespace}/{key.name}", access | props, child)
            else:
                self.resources[key] = self._resource(bundle.items[key], needs)
        needed = {key for keys in order.needs.values() for key in keys}
        last = [resource for key, resource in self.resources.items() if key not in needed]
        own_cluster = mode_of(plan.config) == "new"
        guarded = {
            "holders": stock["holders"],
            "owner": stock["owner"],
            "whole_cluster": own_cluster,
            "protected": own_cluster and plan.config.cluster.deletion_protection,
        }
        Guard(name, access | guarded, pulumi.ResourceOptions(parent=self, depends_on=last))
        self.register_outputs({})

    def _new_provider(
        self, plan: Plan, connection: pulumi.Output[dict[str, str]], survey: Survey
    ) -> kubernetes.Provider:
        def kubeconfig(known: dict[str, str]) -> Any:
            given = Connection(**known)
            return json.dumps(gke_kubeconfig(plan.profile.cluster, given)) if given.server else given.kubeconfig or None

        return kubernetes.Provider(
            self._prefix,
            kubeconfig=connection.apply(kubeconfig),
            context=plan.config.cluster.context,
            # Without it, any change to the kubeconfig, or just not knowing it in a preview, replaces every object.
            cluster_identifier=cluster_identity(plan.config),
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            # For kept CRDs and interrupted runs. The Survey has already refused objects that are not ours.
            upsert_existing_objects=True,
            # It tries the cluster once, as it starts, and holds it unreachable for the whole run if that fails.
            opts=pulumi.ResourceOptions(parent=self, depends_on=[survey]),
        )

    def _resource(self, item: Item, needs: list[pulumi.Resource]) -> pulumi.Resource:
        key, name = item.key, f"{self._prefix}:{item.key}"
        if key.type == HELM_RELEASE:
            spec = item.body["spec"]
            return kubernetes.helm.v3.Release(
                name,
                name=key.name,
                namespace=key.namespace,
                chart=spec["chart"],
                version=spec.get("version"),
                repository_opts={"repo": spec["repository"]} if "repository" in spec else None,
                values=pulumi.Output.secret(spec["values"]) if item.secret else spec["values"],
                # The name of a failed install may be used again.
                replace=True,
                timeout=900,
                opts=pulumi.ResourceOptions(parent=self, provider=self.provider, depends_on=needs),
            )
        secret = secret_fields(item)
        api_version = item.body["apiVersion"].rpartition("/")[2]
        # Pulumi's type has the version in it. With these, an object that moves to another is still the same one.
        others = (
            [] if key.group in _ONE_VERSION else sorted({*_USUAL_VERSIONS, *self._bundle.versions(key)} - {api_version})
        )
        return pulumi.CustomResource(
            _type(key, api_version),
            name,
            {field: pulumi.Output.secret(value) if field in secret else value for field, value in item.body.items()},
            pulumi.ResourceOptions(
                parent=self,
                provider=self.provider,
                version=self._plugin_version,
                depends_on=needs,
                aliases=[pulumi.Alias(type_=_type(key, other)) for other in others],
                retain_on_delete=is_kept(item) or None,
                additional_secret_outputs=[*secret, "data"] if secret else None,
            ),
        )


def _type(key: Key, api_version: str) -> str:
    return f"kubernetes:{key.group or 'core'}/{api_version}:{key.kind}"
