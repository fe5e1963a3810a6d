"""Create a cluster, run a job on it, and tear it down: python examples/one_job.py PROJECT"""

import sys

from gkenap.cluster.session import Target
from gkenap.components.automation import Environment
from gkenap.jobs.client import Jobs
from gkenap.jobs.spec import Job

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
    jobs.submit(Job(name="hello", compute_type="g2-standard-4", image="ubuntu:24.04", command=command))
    for line in jobs.logs("hello", follow=True, tell=print):
        print(line.text)
    state = jobs.wait("hello", timeout=1800).state
    print(state)
finally:
    environment.destroy(delete_jobs=True)
sys.exit(state != "Succeeded")
