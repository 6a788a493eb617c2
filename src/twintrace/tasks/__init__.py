"""Agent tasks: a command at work in a worktree of its own, and the gate that judges what it did."""
