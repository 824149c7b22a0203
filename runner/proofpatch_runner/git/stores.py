"""Where each repository's store and caches live."""

import hashlib
import re
from pathlib import Path

from proofpatch_runner.git.store import Store


def store_for(home: Path, repository: str) -> Store:
    readable = re.sub(r"[^\w-]+", "-", repository, flags=re.ASCII).strip("-")[-40:]
    digest = hashlib.sha256(repository.encode()).hexdigest()[:12]
    return Store(home / "cache" / f"{readable}-{digest}" / "store.git")
