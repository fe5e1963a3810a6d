"""Builds the platform that the stack's config describes."""

from gkenap.components.program import run

run()
