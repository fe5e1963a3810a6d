"""The stack config: its types, and reading it."""
