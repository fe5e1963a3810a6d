"""A GKE cluster with node auto-provisioning and queues, and a helper that runs jobs on it."""
