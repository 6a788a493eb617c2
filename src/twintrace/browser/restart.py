"""Some pages need more care than most, which only shows halfway through a replay."""


class StartAgainError(Exception):
    """What was needed has been noted, so it is raised once for each cause."""
