"""The append-only record of every thread."""
