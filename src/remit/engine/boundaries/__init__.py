"""Work passing between agents: handed over, delegated, asked about and reported."""
