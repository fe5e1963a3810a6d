"""Kubernetes itself, with no cluster: names, resources, scheduling rules, and typed views of its objects."""
