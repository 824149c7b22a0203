"""Files that people name on the command line."""

import codecs
import sys
from pathlib import Path

from proofpatch_runner.errors import Blocked


def read_input(path: Path, limit: int) -> bytes:
    """Without a byte order mark. `-` is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise Blocked(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise Blocked(f"{path} is larger than the limit of {size}.")
    return content.removeprefix(codecs.BOM_UTF8)


def read_text(path: Path, limit: int) -> str:
    try:
        return read_input(path, limit).decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise Blocked(f"{path} must be saved as UTF-8 text.") from error
