"""Agents and flows as their authors define them, and the team that they make."""
