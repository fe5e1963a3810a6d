"""A stack moves into a cluster and a namespace that are in use, and out again."""

import json
import os
from pathlib import Path

import pytest
import yaml

from gkenap.errors import Refused
from tests.objects import deployment, obj, own_queues


def test_a_team_uses_an_existing_namespace_and_leaves_it_as_it_was(rig):
    box = rig.box
    box.seed_cluster("theirs", "us-central1-a", {"cpu": 200, "memory": 800, "nvidia-l4": 8})
    # As released, Kueue's webhooks see every namespace.
    for addon, version in (("jobset", "v0.11.1"), ("kueue", "v0.17.0")):
        release = Path(os.environ["GKENAP_MIRROR"], addon, version, "manifests.yaml")
        box.kubectl("apply", "--server-side", "-f", str(release))
        box.kubectl(
            "wait", "deployment", "--all", "-n", f"{addon}-system", "--for=condition=Available", "--timeout=90s"
        )
    theirs = [obj("v1", "Namespace", "vision"), obj("v1", "Secret", "key", "vision"), deployment("web", "vision")]
    box.until(lambda: not box.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(theirs), check=False).returncode)

    def contents():
        found = rig.uids("secrets", "deployments", "rolebindings", "localqueues")
        return {key: uid for key, uid in found.items() if key[1] == "vision"}, box.get("namespace", "vision")

    before = contents()
    stack = rig.stack(
        cluster={"name": "theirs", "location": "us-central1-a", "existing": True},
        cluster_autoscaling={},
        kueue={"existing": True},
        jobset={"existing": True},
        teams={"vision": {"namespace": "vision", "existing_namespace": True, "members": ["user:member@example.com"]}},
    )
    queue = yaml.safe_dump_all(own_queues(gpus=8)[1:3])
    box.until(lambda: not box.kubectl("apply", "-f", "-", input=queue, check=False).returncode)
    with pytest.raises(Refused, match="ClusterQueue gpus already promises 8 of the cluster's 8"):
        stack.up()
    box.kubectl("delete", "-f", "-", input=queue)
    (rig.folder / "profile.json").write_text(json.dumps(stack.up().to_dict()))

    box.kubectl("rollout", "restart", "deployment/web", "-n", "vision")
    box.kubectl("set", "image", "deployment/web", "web=web:2", "-n", "vision")
    box.kubectl("create", "job", "plain", "--image=busybox", "-n", "vision", "--", "true")
    assert not box.get("job", "plain", "-n", "vision")["spec"]["suspend"]

    member = box.token_for("member@example.com")
    rig.submit("small", "--compute-type", "l4-1", "--num-nodes", "2", "--wait", command="true", token=member)
    unqueued = yaml.safe_load(rig.submit("unqueued", "--dry-run").stdout)
    del unqueued["metadata"]["labels"]
    refused = box.kubectl("create", "-f", "-", input=json.dumps(unqueued), token=member, check=False)
    assert "must go through a queue" in refused.stderr
    assert "the webhooks" not in rig.run("doctor", token=member).stdout

    stack.destroy()
    assert contents() == before
