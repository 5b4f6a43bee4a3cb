"""The life of a run: opening, supervising and closing it, here or on a worker."""
