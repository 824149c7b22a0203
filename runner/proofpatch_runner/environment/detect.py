"""Works out whatever the settings leave unsaid."""

import posixpath
import re
from typing import NamedTuple

from proofpatch_runner.environment.automation import Automation
from proofpatch_runner.environment.ecosystems.ecosystem import Ecosystem
from proofpatch_runner.environment.ecosystems.table import ECOSYSTEMS, PYTHON
from proofpatch_runner.environment.folder import Folder
from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.git.store import Store
from proofpatch_runner.settings.repository import Settings

_PLAIN_IMAGE = "python:3.13"  # it has make and a C compiler too
_DEEPEST_PROJECT, _MOST_PROJECTS = 3, 20
_DATA = r".*\.(?i:csv|tsv|xls[xm]?|ods)"
_NOT_THE_PROJECT = re.compile(
    r"(^|/)(\.[^/]+|docs?|examples?|samples?|demos?|tests?|testdata|fixtures|benchmarks?|node_modules|vendor|third_party)/"
)


class _Found(NamedTuple):
    ecosystem: Ecosystem
    folder: Folder


def detect_recipe(store: Store, commit: str, settings: Settings, default_image: str | None = None) -> Recipe:
    return recipe_for(Folder(store, store.entries(commit)), settings, default_image)


def recipe_for(root: Folder, settings: Settings, default_image: str | None = None) -> Recipe:
    # Commands that people write down start from the root, unless they say otherwise.
    directory = settings.directory or ("." if settings.test or settings.setup else None)
    found = _projects(root.at(directory or "."), below=not directory)
    typed = " ".join([settings.test or "", *(settings.setup or ())])
    named = [kind for kind in ECOSYSTEMS if re.search(rf"(?<![\w./-])({kind.programs})(?![\w./-])", typed)]
    folder = found[0].folder if found else root.at(directory or ".")
    ecosystems = named or list(dict.fromkeys(kind for kind, place in found if place.path == folder.path))

    automation = Automation(folder)
    plans = [kind.plan(folder, automation, settings.test) for kind in ecosystems[: None if settings.test else 1]]
    has_target = re.search(r"(?m)^test\s*:", folder.text("Makefile"))
    main, *_ = plans = plans or [_without_a_project(folder)]
    is_python = any(plan.python for plan in plans) or bool(found and found[0].ecosystem is PYTHON)
    recipe = main.model_copy(
        update={
            "image": settings.image or default_image or automation.image or main.image,
            "directory": folder.path,
            "python": is_python,
            "setup": tuple(command for plan in plans for command in plan.setup),
            "fallback": main.fallback if len(plans) == 1 else (),
            "test": settings.test or main.test or ("make test" if has_target else None),
            "checks": main.checks if settings.checks is None else settings.checks,
            "env": main.env | automation.env,
            "services": automation.services if settings.services is None else settings.services,
        }
    )
    return recipe if settings.setup is None else recipe.model_copy(update={"setup": settings.setup, "fallback": ()})


def _without_a_project(folder: Folder) -> Recipe:
    """Tables are worked on with Python."""
    tables = folder.matching(_DATA) if "Makefile" not in folder else []
    has_workbook = any(path.lower().endswith((".xlsx", ".xlsm")) for path in tables)
    return Recipe(image=_PLAIN_IMAGE, python=bool(tables), setup=("pip install openpyxl",) if has_workbook else ())


def _projects(top: Folder, below: bool) -> list[_Found]:
    """The likeliest first: one that has tests, near the top, and most of them."""
    ranked = []
    for ecosystem in ECOSYSTEMS:
        depth = _DEEPEST_PROJECT if below else 0
        landmarks = top.matching(rf"(?:[^/\n]+/){{0,{depth}}}(?:{ecosystem.landmarks})")
        places = {posixpath.dirname(path) for path in landmarks if not _NOT_THE_PROJECT.search(path)}
        tests = top.matching(f".*(?:{ecosystem.tests})")
        for place in sorted(places, key=lambda place: (len(place), place))[:_MOST_PROJECTS]:
            if ecosystem.is_project(folder := top.at(posixpath.normpath(f"{top.path}/{place}"))):
                count = sum(path.startswith(place and f"{place}/") for path in tests)
                ranked.append(
                    ((not count, False, len(place.split("/")) if place else 0, -count), _Found(ecosystem, folder))
                )
        if tests:  # a few scripts and their tests need no manifest
            ranked.append(((False, True, 0, -len(tests)), _Found(ecosystem, top)))
    if not ranked and top.matching(r".*\.py") and not top.matching(_DATA):
        return [_Found(PYTHON, top)]
    return [project for _, project in sorted(ranked, key=lambda pair: pair[0])]
