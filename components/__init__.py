"""The Pulumi side of gkenap. Components only turn a plan into resources; docs/automation.md lists them."""
