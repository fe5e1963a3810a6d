"""Starting a Pulumi project, from nothing or from a Cluster Toolkit blueprint."""
