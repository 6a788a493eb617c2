"""The CPU quota that Linux's control groups give this process, as in a container."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePosixPath


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """The quota, in processors, of each control group that this process is in, directly or through a parent."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mounts, files = {""}, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mounts, files = {"cpu", controllers}, ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may be told its path on the host, and yet have its own group at the top of the mount.
        group = PurePosixPath(path.lstrip("/"))
        for mount, inner in product(mounts, (group, *group.parents)):
            folder = root / "sys/fs/cgroup" / mount / inner
            # No quota is written as "max" in version 2, and as -1 in version 1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
                if quota > 0:
                    yield quota / period
