"""The engine's scopes, from a thread down to one agent's seat at one task."""
