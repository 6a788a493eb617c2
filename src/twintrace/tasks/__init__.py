"""Agent tasks, and the worktrees that they work in."""
