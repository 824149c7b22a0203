"""A stand-in GitHub: stateful, over HTTP, with real git behind it, and held to GitHub's published description.

    with GitHub(tmp_path) as github:
        repository = github.create_repository("acme/widgets", {"widgets.py": "..."})
        issue = repository.open_issue("Totals are off by one")
        issue.comment("/agent fix")

The people are `maintainer` (write access), `triager`, `reader` and `stranger`.
"""

from tests.support.github.server import GitHub

__all__ = ["GitHub"]
