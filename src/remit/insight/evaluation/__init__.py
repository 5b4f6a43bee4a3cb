"""Running cases against variants of a team, and comparing the results."""
