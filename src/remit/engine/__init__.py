"""Agents, and the one loop that advances them."""
