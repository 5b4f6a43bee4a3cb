"""The identifiers that the user gave."""

from collections.abc import Sequence

from remit.context.identifiers import introduced, is_identifier, names_identifier
from remit.context.steps import Heard, Spoke, Step
from remit.contracts.brief import Brief, Record


def given_by_user(steps: Sequence[Step]) -> tuple[list[Record], list[Record]]:
    """The identifiers that the user gave, oldest first, labelled with their own words; then the doubtful ones."""
    sure: dict[str, Record | str] = {}
    doubtful: dict[str, Record | str] = {}
    asked = ""
    for at, step in enumerate(steps):
        if isinstance(step, Spoke):
            asked = step.text
        elif isinstance(step, Heard):
            reach = 2000 if at < 20 or len(steps) - at < 60 else 300  # characters from either end of the message
            text = step.text if len(step.text) <= 2 * reach else _outer_words(step.text, reach)
            for lead, token, is_sure in introduced(text):
                label = lead or " ".join(asked[-60:].split()[-5:])
                (sure if is_sure else doubtful).setdefault(token, label)
        elif isinstance(step, Brief):
            for record in step.ids:
                if record.source == "user":
                    token = str(next(iter(record.fields.values()), ""))
                    (
                        sure if is_identifier(token) or names_identifier(record.label.removesuffix(" is")) else doubtful
                    ).setdefault(token, record)
    return _ends(sure, 24), _ends(doubtful, 6)


def _outer_words(text: str, reach: int) -> str:
    """The start and the end of a long message. Words that were cut go: half an identifier is a false one."""
    return " ".join([*text[:reach].split()[:-1], ".", *text[-reach:].split()[1:]])


def _ends(found: dict[str, Record | str], count: int) -> list[Record]:
    """The oldest and the newest by turns, since the first thing named is as likely to matter as the last."""
    items = list(found.items())
    order = dict.fromkeys(at for near in range(min(len(items), count // 2)) for at in (near, len(items) - 1 - near))
    return [
        known if isinstance(known, Record) else Record(label=known, fields={"id": token}, source="user")
        for token, known in (items[at] for at in order)
    ]
