"""Checks on the names, text and JSON that a caller gives, made before anything is stored."""

import secrets

import msgspec

from remit.contracts.errors import UsageError
from remit.contracts.text import (
    MAX_MESSAGE_BYTES,
    Json,
    shorten,
    too_deep,
    well_formed,
)

_LONGEST_NAME = 256


def new_id() -> str:
    return secrets.token_hex(8)


def check_name(option: str, name: object) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        shown = shorten(repr(name), 80)
        raise UsageError(f"{option} must be one line of text, of at most {_LONGEST_NAME} characters, not {shown}.")


def checked_text(what: str, text: object, *, may_be_blank: bool = False) -> str:
    if not isinstance(text, str):
        raise UsageError(f"{what} must be text, not a {type(text).__name__}.")
    if len(text) > MAX_MESSAGE_BYTES or len((text := well_formed(text)).encode()) > MAX_MESSAGE_BYTES:
        raise UsageError(f"{what} is over the limit of 1 MiB. Attach it, or let a tool read it.")
    if not (text.strip() or may_be_blank):
        raise UsageError(f"{what} is empty.")
    return text


def checked_json(what: str, value: object) -> Json:
    if too_deep(value):
        raise UsageError(f"{what} is nested over 64 deep.")
    try:
        data = msgspec.json.encode(value)
        plain = msgspec.json.decode(data, type=dict)
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise UsageError(f"{what} must be a dict of JSON values: {error}.") from None
    if len(data) > MAX_MESSAGE_BYTES:
        raise UsageError(f"{what} is over the limit of 1 MiB.")
    return plain
