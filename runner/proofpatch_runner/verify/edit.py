"""One changed file, and what the change does to the definitions in it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from proofpatch_runner.git.objects import Change, is_binary
from proofpatch_runner.verify.outline import Definition, Outline, outline

_COMMENT = re.compile(r"\s*(#|//|/\*|\* |\*/|\*$|$)")


@dataclass(frozen=True)
class Edit:
    change: Change
    old: bytes
    new: bytes
    """Both are empty where there is no file."""

    @property
    def path(self) -> str:
        return self.change.path

    @cached_property
    def before(self) -> Outline:
        return outline(self.path, self.old)

    @cached_property
    def after(self) -> Outline:
        return outline(self.path, self.new)

    @cached_property
    def written(self) -> list[Definition]:
        """Definitions that are new or altered, as they are now."""
        return self.after.differing_from(self.before)

    @cached_property
    def disturbed(self) -> list[Definition]:
        """Definitions that are removed or altered, as they were."""
        return self.before.differing_from(self.after)

    @cached_property
    def added_code(self) -> dict[int, str]:
        """Lines that the file did not have, by number, without comments."""
        if is_binary(self.new):
            return {}
        had = Counter(line.strip() for line in self.old.decode(errors="replace").split("\n"))
        added = {}
        for number, line in enumerate(self.new.decode(errors="replace").split("\n"), 1):
            had[line.strip()] -= 1
            if had[line.strip()] < 0 and not is_comment(line):
                added[number] = line
        return added


def is_comment(line: str) -> bool:
    """Or blank."""
    return bool(_COMMENT.match(line))
