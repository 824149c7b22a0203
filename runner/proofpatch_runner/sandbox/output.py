"""What a command printed, kept within bounds while it prints."""

import re
from dataclasses import dataclass

KEPT_AT_EACH_END = 4 * 2**20
_CONTROL = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)?|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class Completed:
    command: str
    folder: str
    exit_code: int
    output: str
    seconds: float
    timed_out: bool = False
    cut: bool = False
    """The middle of the output is missing."""
    flooded: bool = False
    """It was stopped for printing too much."""

    @property
    def out_of_memory(self) -> bool:
        """Killed, and not by us: that leaves the kernel."""
        return self.exit_code == 137 and not (self.timed_out or self.flooded)


class Ends:
    """Keeps the start and the end of a stream."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        if len(self._kept) > 3 * KEPT_AT_EACH_END:
            del self._kept[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]

    @property
    def cut(self) -> bool:
        return self.size > 2 * KEPT_AT_EACH_END

    def text(self) -> str:
        if not self.cut:
            return printable(self._kept)
        # Whole words only: half a secret would slip past redaction.
        head = self._kept[:KEPT_AT_EACH_END].rsplit(maxsplit=1)[:1]
        tail = self._kept[-KEPT_AT_EACH_END:].split(maxsplit=1)[-1:]
        gap = b"\n[%d bytes of output were not kept]\n" % (self.size - 2 * KEPT_AT_EACH_END)
        return printable(b"".join([*head, gap, *tail]))


def printable(data: bytes | bytearray) -> str:
    return _CONTROL.sub("", data.decode(errors="replace")).replace("\r\n", "\n").replace("\r", "\n")
