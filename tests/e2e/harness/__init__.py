"""Drives the real binary from outside, as hosts and operators do."""

from harness.hosts import HttpHost, StdioHost, http
from harness.installation import Installation, Serving
from harness.support import NODE, ROOT, eventually, free_port, reference_server, scripted_server, tool

__all__ = [
    "NODE",
    "ROOT",
    "HttpHost",
    "Installation",
    "Serving",
    "StdioHost",
    "eventually",
    "free_port",
    "http",
    "reference_server",
    "scripted_server",
    "tool",
]
