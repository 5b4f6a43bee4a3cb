"""Finds the identifiers and records that go into a brief.

`reading` picks the results to look at, `formats` parses each and `rows` cuts it into records. `discussion` indexes what
has been said, and `evidence` weighs it for each record. `selection` then ranks the records and `columns` trims them.
`given` finds the identifiers in the user's own words.
"""
