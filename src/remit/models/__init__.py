"""Models: the protocol, and the adapters that implement it."""
