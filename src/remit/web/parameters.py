"""What several routes take in their path or their query."""

from typing import Annotated

from fastapi import Path, Query

from remit.contracts.events import END

_ONE_LINE = r"^[^\x00-\x1f]*$"

Name = Annotated[str, Path(pattern=_ONE_LINE)]
Filter = Annotated[str | None, Query(pattern=_ONE_LINE, max_length=1000)]
Limit = Annotated[int, Query(ge=1, le=500)]
Cursor = Annotated[int | None, Query(ge=0, le=END, description="The `next` of the page before.")]
