"""The embedded model: any GGUF file, run in this process by llama.cpp."""

from remit.models.local.model import LocalModel

__all__ = ["LocalModel"]
