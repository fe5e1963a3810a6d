"""Small Kubernetes objects for tests."""


def obj(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def pod_template(app, **spec):
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": app, "image": app}], **spec}}


def deployment(name, namespace, kind="Deployment", **pod):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, **pod)}
    return obj("apps/v1", kind, name, namespace, spec=spec)


def widget_crd():
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)


def operator(name, group="example.com", resource="widgets", ca_bundle="", **webhook):
    """A namespace, a Deployment and its Service, and a webhook on one resource."""
    hook = {
        "name": f"{name}.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": name, "name": name}, "caBundle": ca_bundle},
        "rules": [
            {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}
        ],
        **webhook,
    }
    return [
        obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook]),
        obj("v1", "Service", name, name, spec={"selector": {"app": name}, "ports": [{"port": 443}]}),
        deployment(name, name),
        obj("v1", "Namespace", name),
    ]


def own_queues(version="v1beta2", gpus=4, namespace="research"):
    """A user's Kueue configuration, in the order that races."""
    api = f"kueue.x-k8s.io/{version}"
    flavor = {"name": "l4", "resources": [{"name": "nvidia.com/gpu", "nominalQuota": gpus}]}
    groups = [{"coveredResources": ["nvidia.com/gpu"], "flavors": [flavor]}]
    return [
        obj(api, "LocalQueue", "gpus", namespace, spec={"clusterQueue": "gpus"}),
        obj(api, "ClusterQueue", "gpus", spec={"namespaceSelector": {}, "resourceGroups": groups}),
        obj(api, "ResourceFlavor", "l4", spec={"nodeLabels": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}),
        obj("v1", "Namespace", namespace),
    ]


def user_jobset(name, namespace, queue):
    pod = pod_template(name, restartPolicy="Never", nodeSelector={"cloud.google.com/gke-accelerator": "nvidia-l4"})
    pod["spec"]["containers"][0] |= {"command": ["true"], "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    spec = {"replicatedJobs": [{"name": "main", "template": {"spec": {"template": pod}}}]}
    labels = {"labels": {"kueue.x-k8s.io/queue-name": queue}}
    return obj("jobset.x-k8s.io/v1alpha2", "JobSet", name, namespace, metadata=labels, spec=spec)
