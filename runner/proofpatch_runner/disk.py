"""A full disk, which git, SQLite and the storage library each report in words of their own."""

import errno
import os
import re

_SIGNS = re.compile(r"No space left on device|Disk quota exceeded|Out of diskspace|database or disk is full")


def tells_of_full_disk(message: str) -> bool:
    return bool(_SIGNS.search(message))


def raise_if_disk_is_full(message: str) -> None:
    """Not as Blocked: that would end a run which can go on once there is room."""
    if tells_of_full_disk(message):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
