"""The Agent2Agent protocol, in both directions."""
