"""Every ecosystem that detection knows."""

import re

from proofpatch_runner.environment.ecosystems import go, node
from proofpatch_runner.environment.ecosystems.python import plan as python

PYTHON = python.ECOSYSTEM
ECOSYSTEMS = (PYTHON, node.ECOSYSTEM, go.ECOSYSTEM)
_MANIFEST = re.compile(f"(?:^|/)(?:{'|'.join(f'{kind.landmarks}|{kind.manifests}' for kind in ECOSYSTEMS)})$")


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))
