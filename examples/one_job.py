"""Create a cluster, run a job on it, and tear it down: python examples/one_job.py PROJECT"""

import sys

from gkenap import Job, Jobs, Target
from gkenap.components import Environment

environment = Environment(
    "one-job",
    {
        "project": sys.argv[1],
        "cluster": {"name": "one-job", "location": "us-central1-a", "deletion_protection": False},
        "cluster_autoscaling": {
            "limits": [{"autoprovisioning_machine_type": "g2-standard-4", "autoprovisioning_max_count": 1}]
        },
    },
)
try:
    jobs = Jobs(Target(profile=environment.up()))
    command = 'echo "running with $NPROC_PER_NODE GPU"'
    hello = jobs.submit(Job(name="hello", compute_type="g2-standard-4", image="ubuntu:24.04", command=command))
    for line in hello.logs(follow=True, tell=print):
        print(line.text)
    state = hello.wait("30m").state
    print(state)
finally:
    environment.destroy(delete_jobs=True)
sys.exit(state != "Succeeded")
