"""Finding failures with no scenario: what to do next, one session of doing it, and the search over sessions."""
