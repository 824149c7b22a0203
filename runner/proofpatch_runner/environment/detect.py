"""Works out whatever the settings leave unsaid."""

from proofpatch_runner.environment.recipe import Recipe
from proofpatch_runner.git.store import Store
from proofpatch_runner.settings.repository import Settings


def detect_recipe(store: Store, commit: str, settings: Settings, default_image: str | None = None) -> Recipe:
    paths = store.entries(commit)
    python = any(path.endswith(".py") for path in paths)
    installable = "pyproject.toml" in paths or "setup.py" in paths
    wanted = [*(["-e ."] if installable else []), *(["-r requirements.txt"] if "requirements.txt" in paths else [])]
    if python and "pytest" in (settings.test or "pytest"):
        wanted.append("pytest")
    setup = (f"pip install {' '.join(wanted)}",) if wanted else ()
    return Recipe(
        image=settings.image or default_image or "python:3.13",
        directory=settings.directory or ".",
        python=python,
        setup=setup if settings.setup is None else settings.setup,
        test=settings.test or ("python -m pytest" if python else None),
    )
