"""Many machines. Temporal decides where and when a run is advanced; the journal stays its only record."""
