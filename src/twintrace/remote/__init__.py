"""`--detach`, `--runner`, `daemon` and `runner`: running a whole command somewhere else."""
