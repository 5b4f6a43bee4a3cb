"""What an identifier looks like: by its own shape, or by the name of the field that holds it."""

import re
from collections.abc import Iterator
from functools import lru_cache

LONGEST = 400  # characters; signed URLs and ARNs run long

# Runs of characters that could be one token. Scripts written without spaces end a token too.
_TOKEN = re.compile(r"[^\s\"'`<>(),;\[\]{}|*\u2013-\u2026\u3000-\u9fff\uff00-\uffef]+")
_QUANTITY = re.compile(
    r"""[-+~$€£¥]?\d+(\.\d+)?(%|-?[a-z]{1,2}|-[a-z]+|[KMGT]i?B|[AP]M|K)  # 20%, 3rd, 17-inch, 8GB
      | [-+~$€£¥]\d{1,6} | [-+~$€£¥]?\d+\.\d+                           # $20, 19.99
      | \d{4}-\d\d-\d\d(T[\d:.+Z-]+)? | \d\d?/\d\d?(/\d{2,4})?          # dates
      | \d\d?:\d\d[\d:.+-]*([ap]m|[AP]M)?                               # times
    """,
    re.VERBOSE,
)
_SHAPE = re.compile(
    r"""\d | \w@\w | :// | ^arn: | \w_\w | ^[~.]{0,2}/\w | \\\w  # a digit, an address, a snake_case name, a path
      | ^[A-Z]{5,10}$ | \w\w\.[a-z]{2}                           # a booking code, a file or a host
      | \w[-/]\w+[-/]\w                                          # a slug or a relative path
    """,
    re.VERBOSE,
)
_PAIR = re.compile(r"[a-z]+[-/][a-z]+")
_BEFORE_AMOUNTS = frozenset(
    {"a", "about", "after", "and", "are", "around", "at", "before", "by", "for", "from", "have", "in", "is", "of"}
    | {"on", "only", "or", "over", "past", "than", "the", "to", "under", "was", "with"}
    | {"january", "february", "march", "april", "may", "june", "july", "august", "september", "october"}
    | {"november", "december"}
)
_NAMING = re.compile(
    r"(?:^|[^a-z])(?:id|uuid|guid|pk|key|ref|reference|number|no|code|sku|slug|handle|arn|ur[il]|href|path|email)s?$"
)


def is_identifier(token: str) -> bool:
    """Whether the token's shape alone says that it names something."""
    if not 3 <= len(token) <= LONGEST or " " in token:
        return token[:1] == "#" and token[1:].isdigit()
    if token.isalpha():
        return 5 <= len(token) <= 10 and token.isupper()
    if token.isdigit():
        return len(token) >= 4
    return _SHAPE.search(token) is not None and _QUANTITY.fullmatch(token) is None


@lru_cache(maxsize=2048)
def names_identifier(key: str) -> bool:
    """Whether a field's name, such as `id`, `order_no` or `InstanceArn`, says that it holds an identifier."""
    return _NAMING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key[-40:]).lower()) is not None


def identifiers_in(text: str) -> list[str]:
    """The distinct identifiers in prose, in order."""
    words = " ".join(word for word in dict.fromkeys(text.split()) if not word.isalpha() or word.isupper())
    tokens = dict.fromkeys(token.rstrip(".:!?") for token in _TOKEN.findall(words))
    return [token for token in tokens if is_identifier(token)]


def introduced(text: str) -> Iterator[tuple[str, str, bool]]:
    """What a person's message may name: the words that lead up to it, the token, and whether its shape is sure.

    "ticket 482" and "the payments-api service" are worth keeping, but look like "250 dollars" and "one-way".
    """
    words = text.replace("\n", " . ").split()
    start = 0  # of the words that may lead up to the next token
    for at, word in enumerate(words):
        if word.isalpha() and not word.isupper() and word.isascii():
            continue
        for match in _TOKEN.finditer(word):
            token = match[0].rstrip(".:!?")
            sure = is_identifier(token)
            if sure or token.isdigit() or _PAIR.fullmatch(token):
                lead = " ".join([*words[max(start, at - 4) : at], word[: match.start()]])[-40:].strip(" \"'`*:,(“")
                noun = lead.lower().removesuffix(" is").rpartition(" ")[2]
                if token.isdigit() and not sure:
                    sure = names_identifier(noun)
                    if not sure and (len(token) < 2 or not noun.isalpha() or noun in _BEFORE_AMOUNTS):
                        continue
                yield lead, token, sure
                start = at + 1 if sure else start
        if word[-1] in ".!?":
            start = at + 1
