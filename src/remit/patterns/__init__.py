"""Shapes for a team. Each is a flow, written on the public API alone, so it is an agent and nests in any other."""

from remit.patterns.dialogues import dialogue
from remit.patterns.escalation import escalate
from remit.patterns.phases import stages
from remit.patterns.pipelines import SendBack, pipeline

__all__ = ["SendBack", "dialogue", "escalate", "pipeline", "stages"]
