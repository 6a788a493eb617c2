"""Requirements and verdicts, as pure functions of recordings."""
