"""The HTTP API and the viewer."""

from remit.web.app import create_app

__all__ = ["create_app"]
