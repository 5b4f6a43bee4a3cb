"""Rules for attachments that hold whatever the provider."""

from remit.contracts.errors import ModelError
from remit.contracts.messages import Attachment
from remit.contracts.text import to_json

_TEXT_TYPES = ("application/json", "application/xml", "application/yaml", "application/toml")


def as_text(attachment: Attachment) -> str | None:
    """A text document as part of a message, which every model can read. None for any other attachment."""
    if not attachment.media_type.startswith("text/") and attachment.media_type not in _TEXT_TYPES:
        return None
    try:
        content = attachment.data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ModelError(f"the attachment {attachment.name!r} is not UTF-8 text: save it as UTF-8") from None
    # Quoted, so that a document cannot pose as the user.
    return f"Attached file {to_json(attachment.name)}: {to_json(content)}"


def unusable(attachment: Attachment) -> ModelError:
    return ModelError(f"this model cannot take the attachment {attachment.name!r} ({attachment.media_type})")
