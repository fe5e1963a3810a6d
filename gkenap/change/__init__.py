"""The change check: holds a new plan against what the stack last applied and the live cluster. See docs/changes.md."""
