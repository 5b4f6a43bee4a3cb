"""Where an MCP server is, and the `mcpServers` JSON that says so."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from remit.contracts.errors import UsageError
from remit.contracts.text import Json
from remit.tools.problems import explain

Transport = Literal["stdio", "http", "sse"]

_STRING = r'"(?:[^"\\]|\\.)*+"?'  # matched first, so that nothing inside one is touched
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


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

    if prompt := re.search(r"\$\{input:[^}]*\}", text):
        raise ValueError(f"only an editor can fill in {prompt[0]}: name an environment variable, as ${{NAME}}")
    return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", value, text)


def _spell(value: object) -> object:
    """People write ports and switches without quotes."""
    return json.dumps(value) if isinstance(value, int | float) else value


_Text = Annotated[str, BeforeValidator(_spell), AfterValidator(_expand)]


class Entry(BaseModel):
    """One server. Each program that reads these files adds keys of its own, which are ignored."""

    model_config = ConfigDict(defer_build=True)

    target: _Text = Field(validation_alias=AliasChoices("command", "url", "serverUrl", "httpUrl"))
    args: list[_Text] | None = None
    env: dict[str, _Text] | None = None
    cwd: _Text | None = None
    headers: dict[str, _Text] | None = None
    type: object = Field(None, validation_alias=AliasChoices("type", "transport", "transportType"))
    allowed: list[str] | None = Field(None, validation_alias="includeTools")
    hidden: list[str] | None = Field(None, validation_alias=AliasChoices("excludeTools", "disabledTools"))

    def arguments(self) -> Json:
        """Those of `MCPServer`."""
        named = self.model_dump(include={"target", "args", "env", "cwd", "headers"}, exclude_none=True)
        return named | {"transport": "sse" if self.type == "sse" else None}


def read_config(source: str | os.PathLike[str] | Mapping[str, Any], names: Sequence[str]) -> dict[str, Entry]:
    """The named servers, or all that are not disabled."""
    if isinstance(source, str) and (source.lstrip().startswith("{") or "\n" in source):  # an error would show its keys
        raise UsageError("from_config takes the path of a file, or its parsed content, not its text.")
    where = "The MCP configuration" if isinstance(source, Mapping) else str(source)
    document = source if isinstance(source, Mapping) else _load(source)
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, Mapping) else None
    if not isinstance(servers, Mapping):
        raise UsageError(f'{where} has no "mcpServers" object.')
    enabled = {name: written for name, written in servers.items() if not _is_disabled(written)}
    found = {}
    for name in names or enabled:
        if name not in enabled:
            raise UsageError(f"{where} has no enabled server {name!r}. It has: {', '.join(enabled)}.")
        try:
            found[name] = entry = Entry.model_validate(enabled[name])
        except ValidationError as error:
            raise UsageError(f"{where} has a mistake in server {name!r}. {explain(error)}.") from None
        if "command" not in enabled[name] and not entry.target.lower().startswith(("http://", "https://")):
            raise UsageError(f"{where} has a mistake in server {name!r}. Its URL must start with http:// or https://.")
    return found


def _is_disabled(written: object) -> bool:
    return isinstance(written, Mapping) and bool(written.get("disabled") or not written.get("enabled", True))


def _load(path: str | os.PathLike[str]) -> Any:
    """Editors allow comments and trailing commas. They become spaces, so that an error still has its true place."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if match[0].startswith('"') else re.sub(r"\S", " ", match[0])

    try:
        text = _COMMENT.sub(blank, Path(path).expanduser().read_text(encoding="utf-8-sig"))
        return json.loads(_TRAILING_COMMA.sub(blank, text))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from error
