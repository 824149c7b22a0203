"""What a file is for, going by its path alone."""

import re

_TEST_FILE = re.compile(
    r"""(^|/)(
        test_[^/]* | tests?\.(py|[cm]?[jt]sx?|sh) | test-[^/]*\.([cm]?[jt]sx?|sh) | [^/]*[._-]tests?\.\w+
        | [^/]*[._]spec\.([cm]?[jt]sx?|rb|lua) | [^/]*[a-z\d]Tests?\.(java|kt|cs|php|scala|swift) | [^/]*\.(bats|t)
    )$""",
    re.VERBOSE,
)
_SUPPORT = re.compile(
    r"""(^|/)(
        (tests | __tests__ | __mocks__ | __snapshots__ | __fixtures__ | test[_-]?(data|suite|files) | e2e | goldens?
         | (unit|integration|functional)[_-]?tests? | tap-snapshots)/
        | _?test(ing)?[_-]?(utils?|helpers?|support|setup)(/|\.\w+$)
        | (conftest\.py | setup[_-]?[tT]ests?\.\w+ | [^/]*\.(snap|snapshot|ambr|golden|expected))$
    )""",
    re.VERBOSE,
)
# These also name shipped code, as in django/test/ or numpy/testing/.
_AMBIGUOUS_FOLDER = re.compile(r"(^|.*?/)(test|testing|specs?|fixtures|snapshots|expected)/")
_CODE = re.compile(
    r"\.(py[ix]?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|rb|php|cs|swift|[ch](pp)?|cc|exs?|lua|p[lm]|sh)$"
)
_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(README|CHANGE(S|LOG)|HISTORY|NEWS|LICEN[CS]E|AUTHORS)(\.txt)?$")


def is_test_path(path: str) -> bool:
    """Whether it is a test, or a helper or data for tests."""
    folder = ambiguous_folder(path) or ""
    usual = folder.count("/") == 1 or f"/{folder}".endswith("/src/test/")
    return usual or is_test_file(path) or bool(_SUPPORT.search(path))


def is_test_file(path: str) -> bool:
    """Whether it is named like a file that holds tests."""
    return bool(_TEST_FILE.search(path))


def ambiguous_folder(path: str) -> str | None:
    """The folder above it that belongs to the tests only if there are tests in it."""
    match = _AMBIGUOUS_FOLDER.match(path)
    return match[0] if match else None


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def unit_of(path: str) -> str:
    """What a runner reports as the place of a file's tests. Go knows only the package."""
    return (path.rpartition("/")[0] or ".") if path.endswith("_test.go") else path


def module_name(path: str) -> str:
    """The word by which other files import it."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0]
    return folder.rpartition("/")[2] if stem in ("__init__", "index") or name.endswith(".go") else stem


def is_test_data(path: str) -> bool:
    """Whether it is input for tests, though it may look like code."""
    in_data_folder = re.search(r"(^|/)\w*(data|fixtures?|samples|cases|examples|resources|files)_*/", path)
    return is_test_path(path) and (not is_code(path) or bool(in_data_folder))
