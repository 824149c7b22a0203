"""Django's settings, where a project's tests need them and nothing says which they are."""

import re

from proofpatch_runner.environment.ecosystems.python.needs import Declarations

_CANDIDATES = r"(?:\w+/){0,3}\w*settings\w*(?:/\w+)?\.py"
_NAMED = re.compile(r"""DJANGO_SETTINGS_MODULE["']?\]?\s*[,=:]\s*["']?([A-Za-z_][\w.]*)""")
_SETS_ITSELF_UP = re.compile(r"settings\.configure\(|django\.setup\(|DJANGO_SETTINGS_MODULE")
_MOST_CANDIDATES = 20


def settings_module(declared: Declarations, automation: str) -> str | None:
    """The one that the repository's scripts name, or else the likeliest that is kept for tests."""
    folder = declared.folder
    uses_django = re.search(r"(?m)^(import|from) django\b", declared.test_sources)
    if not uses_django or _SETS_ITSELF_UP.search(folder.text(*folder.matching(r"(?:\w+/){0,2}conftest\.py"))):
        return None
    paths = folder.matching(_CANDIDATES)[:_MOST_CANDIDATES]
    modules = {re.sub(r"^src/|(/__init__)?\.py$", "", path).replace("/", "."): path for path in paths}
    named = _NAMED.findall(f"{automation}\n{folder.text('runtests.py', 'manage.py', 'setup.py')}")
    texts = folder.texts(paths)
    for_tests = [name for name, path in modules.items() if "test" in path and "INSTALLED_APPS" in texts.get(path, "")]
    return next((name for name in (*named, *sorted(for_tests, key=len)) if name in modules), None)
