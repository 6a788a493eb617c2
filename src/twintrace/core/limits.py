"""How much input is taken. Each limit is far above real use, and docs/limits.md states it."""

MEGABYTE = 1024 * 1024

# Files, in bytes: those that people write, and those that programs save.
INPUT_LIMIT = 8 * MEGABYTE
SAVED_LIMIT = 512 * MEGABYTE
SECONDS_FOR_A_WRITER = 2

# JSON. Code that recurses into a value must stay within Python's thousand frames.
DEEPEST_NESTING = 200
MOST_CONTAINERS = 10_000_000
LARGEST_ENVELOPE_READ_STRICTLY = MEGABYTE
# Past this, a float no longer holds every whole number.
LARGEST_EXACT_NUMBER = 2**53
# Sums and squares of what a workload has measured must stay finite.
LARGEST_MEASURE = 1e100

# A scenario, and a replay of it.
MOST_ACTIONS = 10_000
MOST_REQUIREMENTS = 1000
LONGEST_WAIT_MS = 86_400_000
MOST_STEPS = 1_000_000
NARROWEST_VIEWPORT = 100
WIDEST_VIEWPORT = 4000
LARGEST_SCALE = 4
FARTHEST_PIXEL = 100_000_000
MOST_PAGE_EVENTS = 500_000
MOST_PICTURE_PIXELS = 64_000_000

# One run of a workload. Its event pipe, logs and probe commands share the lines.
LONGEST_LINE = MEGABYTE
MOST_LINES = 2_000_000
MOST_LINE_BYTES = 256 * MEGABYTE
MOST_OUTPUT = 1024 * MEGABYTE
KEPT_OUTPUT = MEGABYTE
KEPT_OF_A_FLOOD = 1000

# Characters of a selector, a span, a phase or a rig's path.
LONGEST_TEXT = 4096

# A rig.
LONGEST_CHAIN_OF_PATHS = 20
MOST_RIG_FILES = 100


def megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"
