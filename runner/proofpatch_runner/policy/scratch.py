"""Tells scratch files and build leavings from the files that belong in a change."""

import re
from collections.abc import Collection, Mapping

from proofpatch_runner.git.objects import Edits, Entry

_LEAVINGS = re.compile(
    r"""(^|/)(nohup\.out|core|\.coverage(\..+)?|coverage\.xml|\.DS_Store|dump\.rdb)$
      | \.(orig|rej|bak|swp|tmp|pid|o|so|class)$ | ~$
      | ^[^/]+\.(log|out|patch|diff)$""",
    re.VERBOSE,
)
_SCRATCH = re.compile(r"^(repro|reproduce|reproduction|scratch|debug|tmp|temp)([_-][^/]*|\d*)\.\w+$")
_OUTPUT_FOLDERS = ("build", "dist", "target", "coverage", "htmlcov", "tmp", "scratch")


def scratch_files(edits: Edits, tracked: Mapping[str, Entry], claimed: Collection[str] = ()) -> dict[str, str]:
    """New files that stay out of the change, each with the reason. The model keeps one by claiming it."""
    found, moved = {}, {tracked.get(path) for path, entry in edits.items() if not entry}
    for path, entry in edits.items():
        if not entry or path in tracked or path in claimed or entry in moved:
            continue
        top = path.partition("/")[0]
        if _LEAVINGS.search(path):
            found[path] = "left by a command"
        elif _SCRATCH.search(path):
            found[path] = "a scratch file"
        elif top in _OUTPUT_FOLDERS and not any(known.startswith(f"{top}/") for known in tracked):
            found[path] = "build output"
    return found
