"""Where an MCP server is, and the `mcpServers` JSON that says so."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from remit.contracts.errors import UsageError
from remit.contracts.text import Json
from remit.tools.schemas import explain

Transport = Literal["stdio", "http", "sse"]


@dataclass(frozen=True, repr=False)  # most of its fields may hold credentials
class Endpoint:
    name: str
    transport: Transport
    target: str
    args: list[str]
    env: dict[str, str]
    cwd: Path | None
    headers: dict[str, str]
    connect_timeout: float

    def redact(self, text: str) -> str:
        """`text` without what may be a credential, since errors reach models and the journal."""
        secrets = [*self.env.values(), *(word for value in self.headers.values() for word in value.split())]
        secrets += [self.target] if self.transport != "stdio" else [arg for arg in self.args if "://" in arg]
        for secret in secrets:
            if len(secret) >= 8:
                text = text.replace(secret, "***")
        return text


def _expand(text: str) -> str:
    """`${NAME}`, `${env:NAME}` and `${NAME:-default}` stand for environment variables."""

    def value(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise ValueError(f"the environment variable {match[1]} is not set")
        return found

    return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", value, text)


_Text = Annotated[str, AfterValidator(_expand)]


class _Entry(BaseModel):
    """One server. Each program that reads these files adds keys of its own, which are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    target: _Text = Field(validation_alias=AliasChoices("command", "url", "serverUrl", "httpUrl"))
    args: list[_Text] = []
    env: dict[str, _Text] | None = None
    cwd: _Text | None = None
    headers: dict[str, _Text] | None = None
    type: str | None = None


def read_config(source: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Json]:
    """The arguments of `MCPServer` for each server that is not disabled."""
    where = "The MCP configuration" if isinstance(source, Mapping) else str(source)
    try:
        document = source if isinstance(source, Mapping) else json.loads(Path(source).expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {where}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{where} is not valid JSON: {error}.") from error
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, Mapping) else None
    if not isinstance(servers, Mapping):
        raise UsageError(f'{where} has no "mcpServers" object.')
    found = {}
    for name, written in servers.items():
        if isinstance(written, Mapping) and written.get("disabled"):
            continue
        try:
            entry = _Entry.model_validate(written)
        except ValidationError as error:
            raise UsageError(f"{where} has a mistake in server {name!r}. {explain(error)}.") from None
        found[name] = entry.model_dump(exclude={"type"}) | {"transport": "sse" if entry.type == "sse" else None}
    return found
