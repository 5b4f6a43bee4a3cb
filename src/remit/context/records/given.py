"""The identifiers that the user gave, each labelled with the words that led up to it."""

import re
from collections.abc import Sequence

from remit.context.records.identifiers import introduced, is_identifier, names_identifier
from remit.context.steps import Heard, Spoke, Step
from remit.contracts.brief import Brief, Record

Placed = list[tuple[int, Record]]  # the most needed first, each with its place in the order that they were given

_DOUBTFUL = 6
_PROMISING = re.compile(r"\d{4}|[^\s\d]\d|\d[^\s\d.,]|\w[@_/\\.-]\w|[A-Z]{5}|(?:[Ii][Dd]|number|is):? \d")


def given_by_user(steps: Sequence[Step], most: int) -> tuple[Placed, Placed]:
    """Up to `most` identifiers; and a few words that may be identifiers or may not."""
    sure: dict[str, str] = {}
    doubtful: dict[str, str] = {}
    asked = ""
    for at, step in enumerate(steps):
        if isinstance(step, Spoke):
            asked = step.text
        elif isinstance(step, Heard):
            # The middle of a long conversation is skimmed.
            skim = at >= 20 and len(steps) - at >= 60
            text = _outer_words(step.text, 300 if skim else 2000)
            if skim and not _PROMISING.search(text):
                continue
            label = " ".join(asked[-60:].split()[-5:])  # for a bare answer
            for lead, token, is_sure in introduced(text):
                label = label if lead in ("", "and", "or") else lead
                (sure if is_sure else doubtful).setdefault(token, label)
        elif isinstance(step, Brief):
            for record in (record for record in step.ids if record.source == "user"):
                token = str(next(iter(record.fields.values()), ""))
                is_sure = is_identifier(token) or names_identifier(record.label.removesuffix(" is"))
                (sure if is_sure else doubtful).setdefault(token, record.label)
    return _ends(sure, most), _ends(doubtful, _DOUBTFUL)


def _outer_words(text: str, reach: int) -> str:
    """The start and the end of a long message. Words that were cut go: half an identifier is a false one."""
    if len(text) <= 2 * reach:
        return text
    return " ".join([*text[:reach].split()[:-1], ".", *text[-reach:].split()[1:]])


def _ends(labels: dict[str, str], most: int) -> Placed:
    """The oldest and the newest by turns, since the first thing named is as likely to matter as the last."""
    tokens = list(labels)
    order = dict.fromkeys(at for near in range(min(len(tokens), most // 2)) for at in (near, len(tokens) - 1 - near))
    return [(at, Record(label=labels[tokens[at]], fields={"id": tokens[at]}, source="user")) for at in order]
