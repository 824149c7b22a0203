"""An archive of a project, as a git repository of our own making."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.command import git
from proofpatch_runner.git.store import BYTE_EXACT
from proofpatch_runner.locking import locked

SIZE_LIMIT, FILE_LIMIT = 2 * 2**30, 200_000
_NOT_THE_PROJECT = {".git", "__macosx", ".ds_store"}


def unpacked(archive: Path, projects: Path) -> Path:
    """The same archive always gives the same repository, so its caches and branches are found again."""
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    project = projects / f"{archive.name.partition('.')[0]}-{digest}"
    with locked(project), tempfile.TemporaryDirectory(dir=projects) as scratch:
        if not project.exists():
            (folder := Path(scratch, "files")).mkdir()
            try:
                (_unzip if zipfile.is_zipfile(archive) else _untar)(archive, folder)
            except (tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError, KeyError, FileExistsError) as error:
                raise Blocked(f"{archive} cannot be unpacked as a zip or tar archive: {error}") from error
            inside = list(folder.iterdir())
            is_wrapped = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
            shutil.move(_committed(inside[0] if is_wrapped else folder, archive.name), project)
    return project


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        members = [member for member in zipped.infolist() if _belongs(member.filename)]
        _check_size(archive, [member.file_size for member in members])
        for member in members:
            path = Path(zipped.extract(member, folder))
            if member.external_attr >> 16 & 0o100:
                path.chmod(0o755)


def _untar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        members = [member for member in tar if _belongs(member.name)]
        _check_size(archive, [member.size for member in members])
        # Debian 12's Python has no extraction filters.
        for member in sorted((member for member in members if not member.isdir()), key=tarfile.TarInfo.issym):
            if not (path := folder / member.name).resolve().is_relative_to(folder.resolve()):
                raise Blocked(f"{archive} holds {member.name}, which is outside the project.")
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                path.symlink_to(member.linkname)
            elif content := tar.extractfile(member):
                path.write_bytes(content.read())
                path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _belongs(name: str) -> bool:
    """A `.git` from an archive could make git run a stranger's command on this machine."""
    return _NOT_THE_PROJECT.isdisjoint(name.lower().split("/"))


def _check_size(archive: Path, sizes: list[int]) -> None:
    if sum(sizes) > SIZE_LIMIT or len(sizes) > FILE_LIMIT:
        raise Blocked(f"{archive} holds more than the limit of {SIZE_LIMIT >> 30} GiB or {FILE_LIMIT:,} files.")


def _committed(folder: Path, name: str) -> Path:
    if (folder / ".git").is_symlink() or (folder / ".git").exists():  # reached through a link
        raise Blocked(f"{name} makes a .git folder by way of a link.")
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_text(BYTE_EXACT)
    git(folder, "add", "--all", "--force", ".")
    identity = ("-c", "user.name=proofpatch", "-c", "user.email=proofpatch@localhost")
    git(folder, *identity, "commit", "--quiet", "--allow-empty", "--message", f"Import {name}")
    return folder
