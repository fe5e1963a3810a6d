"""Everything that reads users' input: settings, manifests, templates and downloads."""
