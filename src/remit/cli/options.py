"""The arguments and options that several commands take."""

from typing import Annotated

from typer import Argument, Option

File = Annotated[
    str, Argument(metavar="FILE[:NAME]", help="A Python file, and the name of its root agent: by default `agent`.")
]
App = Annotated[
    str | None, Option("--app", metavar="FILE", help="Use the store and the policy of this file's own `runtime`.")
]
Store = Annotated[
    str | None,
    Option("--store", metavar="PATH|URL", help="The journal. By default the file's own, REMIT_STORE or remit.db."),
]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="HOST:PORT", help="Temporal's address. Runs are then left to workers.")
]
Model = Annotated[
    str | None,
    Option("--model", "-m", metavar="MODEL", help="For the agents that name none, such as ollama:qwen3 or local."),
]
Thread = Annotated[str | None, Option("--thread", "-t", metavar="NAME", help="The conversation.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
