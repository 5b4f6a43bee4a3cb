"""What a model sees: briefs, grounding and rolling memory."""
