"""Each entry's `prepare(url, instructions, tool)` gives a function that does one run on a named thread.

Runs are stored in "store". Settings are the defaults, except for limits that would stop a run of 100 calls.
"""
