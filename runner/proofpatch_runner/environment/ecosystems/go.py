"""Go modules."""

import re

from proofpatch_runner.environment.automation import Automation
from proofpatch_runner.environment.ecosystems.ecosystem import Ecosystem
from proofpatch_runner.environment.folder import Folder
from proofpatch_runner.environment.recipe import Recipe

_OLDEST_IMAGE = 21
_CHECKS = {
    r"go vet|golangci": "go vet ./...",
    r"gofmt|go fmt|gofumpt|goimports": 'test -z "$(gofmt -l . | grep -v ^vendor/ | tee /dev/stderr)"',
}


def _plan(folder: Folder, automation: Automation, test: str | None) -> Recipe:
    module = folder.text("go.mod")
    version = max([_OLDEST_IMAGE, *map(int, re.findall(r"(?m)^(?:go |toolchain go)1\.(\d{1,3})", module))])
    downloads = re.search(r"(?m)^require\b", module) and "vendor/modules.txt" not in folder
    configured = automation.text + "".join(folder.matching(r"\.golangci\.\w+"))
    return Recipe(
        image=f"golang:1.{version}",
        setup=("go mod download",) if downloads else (),
        # Otherwise every sandbox would compile the standard library again.
        warm_up="go test -exec=true ./...",
        test="go test ./...",
        checks=tuple(command for sign, command in _CHECKS.items() if re.search(sign, configured)),
    )


ECOSYSTEM = Ecosystem(
    landmarks=r"go\.mod",
    manifests=r"go\.(?:sum|work)|vendor/modules\.txt",
    tests=r"_test\.go",
    programs=r"go|gotestsum",
    plan=_plan,
)
