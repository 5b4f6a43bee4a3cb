"""Task ids. An id is the task's place in the tree, such as `triage/researcher~3fa2c19b`.

Peers that hand work to each other form a circle. They share a parent and a tag; the root circle has neither.
"""

from urllib.parse import quote, unquote

from remit.contracts.text import legal_name


def _segment(agent: str) -> str:
    return quote(agent, safe=" ").replace("~", "%7E")


def root_task(agent: str) -> str:
    return _segment(agent)


def child_task(parent: str, agent: str, tag: str) -> str:
    return f"{parent}/{_segment(agent)}~{tag}"


def parent_of(task: str) -> str:
    """The task that delegated to this one's circle, or "" at the root."""
    return task.rpartition("/")[0]


def circle_of(task: str) -> tuple[str, str]:
    parent, _, last = task.rpartition("/")
    return parent, last.partition("~")[2]


def family_of(task: str) -> tuple[str, str]:
    """What a child's circle has in common with the clean tasks that replace it, whose tags end in .1, .2, ..."""
    parent, tag = circle_of(task)
    return parent, tag.partition(".")[0]


def replacement_of(task: str) -> str:
    parent, tag = circle_of(task)
    first, _, number = tag.partition(".")
    return child_task(parent, agent_of(task), f"{first}.{int(number or 0) + 1}")


def is_within(task: str, child: str) -> bool:
    """Whether a task is of that child's family, or below it."""
    return bool(task) and (family_of(task) == family_of(child) or is_within(parent_of(task), child))


def peer_task(task: str, agent: str) -> str:
    parent, tag = circle_of(task)
    return child_task(parent, agent, tag) if parent else root_task(agent)


def path_of(task: str) -> tuple[str, ...]:
    return tuple(unquote(segment.partition("~")[0]) for segment in task.split("/")) if task else ()


def agent_of(task: str) -> str:
    return unquote(task.rpartition("/")[2].partition("~")[0])


def short_id(task: str) -> str:
    """A child's id as its parent knows it. It means nothing to any other task."""
    return f"{legal_name(agent_of(task))}-{circle_of(task)[1]}"
