"""`run`, `reduce`, `replay`, `record` and suites: from a scenario and its builds to a saved verdict."""
