"""Bytes too large or too exact for the journal: edited files, whole logs, images."""

from collections.abc import Iterable
from functools import cached_property

from obstore.exceptions import GenericError
from obstore.store import LocalStore, ObjectStore, from_url

from proofpatch_runner.disk import raise_if_disk_is_full
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.objects import blob_id
from proofpatch_runner.settings.operator import Operator


class Storage:
    """One run's part of a folder or an S3-compatible bucket. A key is the git blob id of its content."""

    def __init__(self, operator: Operator, run_id: str) -> None:
        self._operator, self._prefix = operator, f"{run_id}/"

    def put(self, content: bytes) -> str:
        try:
            self._objects.put(self._prefix + (key := blob_id(content)), content)
        except GenericError as error:
            raise_if_disk_is_full(str(error))
            raise
        return key

    def get(self, key: str) -> bytes:
        try:
            return bytes(self._objects.get(self._prefix + key).bytes())
        except FileNotFoundError:
            advice = "Every process must have the same PROOFPATCH_STORAGE_URL."
            raise Blocked(f"The stored file {self._prefix}{key} is missing. {advice}") from None

    def list(self) -> Iterable[str]:
        return [found["path"].removeprefix(self._prefix) for found in self._objects.list(self._prefix).collect()]

    def clear(self) -> None:
        self._objects.delete([self._prefix + key for key in self.list()])

    @cached_property
    def _objects(self) -> ObjectStore:
        if url := self._operator.storage_url:
            return from_url(url)
        return LocalStore(self._operator.home / "storage", mkdir=True, automatic_cleanup=True)
