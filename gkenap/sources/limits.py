"""How much input is too much. Each limit is far above real use, and is there to stop a mistake from running away."""

MIB = 1024 * 1024

MAX_FILE_BYTES = 32 * MIB
"""One file, download or rendered template. Kueue's release, the largest manifest we install, is under 2 MiB."""
MAX_VALUES = 500_000
"""Keys and values in one file."""
MAX_ALIASED_VALUES = 200_000
"""Keys and values that YAML aliases may add to one file."""
MAX_DEPTH = 100
"""Lists and mappings inside one another."""

MAX_TEMPLATE_DEPTH = 32
"""Directives and expressions inside one another."""
MAX_TEMPLATE_TOKENS = 300_000
"""Names, operators and lines of text in one template."""
MAX_TEMPLATE_STEPS = 1_000_000
"""Loop turns, expressions and elements visited while rendering one template."""
MAX_RANGE = 1024
"""Numbers from one call of `range`. Terraform stops at the same count."""

MAX_DOWNLOAD_SECONDS = 120.0
"""One download, from the first connection to the last byte."""
MAX_SILENCE_SECONDS = 20.0
"""How long a server may send nothing."""

MAX_CONTEXT_BYTES = 2048 * MIB
"""The files of a build context, after `.dockerignore`."""
MAX_CONTEXT_ENTRIES = 200_000
"""Files, links and folders in a build context, after `.dockerignore`."""
