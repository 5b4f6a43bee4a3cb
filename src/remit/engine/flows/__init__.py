"""Running a `@flow`, and resuming it by replay."""
