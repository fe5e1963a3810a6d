"""Several environments from one script: python examples/environments.py PROJECT up|destroy [NAME ...]"""

import sys

from gkenap.components import Environment, Progress

L4_GPUS = {"dev": 2, "staging": 8}


def show(step: Progress) -> None:
    if step.state != "started":
        print(f"  {step.action} {step.type.rpartition(':')[2]} {step.name}: {step.state}")


def environment(project: str, name: str) -> Environment:
    limit = {"autoprovisioning_machine_type": "g2-standard-4", "autoprovisioning_max_count": L4_GPUS[name]}
    config = {
        "project": project,
        "cluster": {"name": f"ml-{name}", "location": "us-central1-a", "deletion_protection": False},
        "cluster_autoscaling": {"limits": [limit]},
    }
    return Environment(name, config, on_progress=show)


if __name__ == "__main__":
    project, action, *names = sys.argv[1:]
    for name in names or L4_GPUS:
        if action == "up":
            print(f"{name}: {environment(project, name).up().limits}")
        elif action == "destroy":
            environment(project, name).destroy()
        else:
            sys.exit(__doc__)
