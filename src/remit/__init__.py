"""Remit: a runtime for teams of LLM agents."""
