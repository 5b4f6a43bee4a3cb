"""What the journal can tell: traces, statistics, advice, evaluation and replay."""
