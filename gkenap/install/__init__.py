"""The Kubernetes objects of a plan, and the order in which they can be applied."""
