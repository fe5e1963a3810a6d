"""The YAML that gkenap ships: its own manifests, and the add-on pins."""
