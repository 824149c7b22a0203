"""Sandboxes as Docker containers."""

import contextlib
import socket
import struct
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig, Ulimit

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import ENVIRONMENT, WRITABLE, Channel, Spec, supervisor_command
from proofpatch_runner.settings.repository import Service

RUN_LABEL, _LIFETIME_LABEL, _SANDBOX_LABEL = "proofpatch.run", "proofpatch.lifetime", "proofpatch.sandbox"
_NOBODY = "65534:65534"
# Servers' images start as root, take over their data folder and change user.
_SERVICE_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"]
_STARTING_SECONDS = 600
_FRAME_HEADER = struct.Struct(">4xI")


class Docker:
    name = "docker"

    def __init__(self) -> None:
        with _explained("No Docker engine answers"):
            self._api = docker.from_env().api
        self._images: dict[str, Any] = {}

    def identify(self, image: str) -> str:
        with _explained(f"The image {image} is not here and could not be pulled"):
            try:
                self._images[image] = self._api.inspect_image(image)
            except ImageNotFound:
                self._api.pull(image)
                self._images[image] = self._api.inspect_image(image)
        return str(self._images[image]["Id"])

    def start(self, spec: Spec) -> Channel:
        if spec.services and spec.runtime:
            raise Blocked(f"`services` share the sandbox's loopback, which the runtime {spec.runtime} may not allow.")
        with _explained(f"Docker could not start a container from {spec.image}"), contextlib.ExitStack() as undo:
            sandbox = self._create(
                spec,
                spec.image,
                {"read_only": True, "network_mode": "none"},
                WRITABLE,
                entrypoint=supervisor_command(spec),
                user=_NOBODY,
                working_dir="/",
                environment=ENVIRONMENT,
                # Standard input closes with our connection, so the container ends even if we are killed.
                stdin_open=True,
            )
            undo.callback(self._remove, sandbox)
            attachment = _Attachment(self._api, sandbox)
            self._api.start(sandbox)
            for service in spec.services.values():
                undo.callback(self._remove, container := self._create_service(spec, service, sandbox))
                self._api.start(container)
            attachment.on_close = undo.pop_all()
            return attachment

    def advice(self, spec: Spec) -> str:
        return f"{spec.image} needs bash and GNU tools, as images based on Debian, Ubuntu or Fedora have."

    def reap(self, is_over: Callable[[str], bool]) -> int:
        with _explained("Docker could not list its containers"):
            containers = self._api.containers(all=True, filters={"label": RUN_LABEL})
        running = {container["Id"] for container in containers if container["State"] == "running"}
        orphans = [c["Id"] for c in containers if is_over(c["Labels"][RUN_LABEL]) or _is_abandoned(c, running)]
        for orphan in orphans:
            self._remove(orphan)
        return len(orphans)

    def _create_service(self, spec: Spec, service: Service, sandbox: str) -> str:
        return self._create(
            spec,
            service.image,
            {"network_mode": f"container:{sandbox}", "cap_add": _SERVICE_CAPABILITIES},
            command=service.command,
            environment=service.env,
            labels={_SANDBOX_LABEL: sandbox},
        )

    def _create(
        self, spec: Spec, image: str, isolation: dict[str, Any], writable: tuple[str, ...] = (), **options: Any
    ) -> str:
        if image not in self._images:
            self.identify(image)
        details, resources = self._images[image], spec.resources
        # A volume that the image declares would be unbounded room on the engine's disk.
        folders = [*writable, *(details["Config"].get("Volumes") or ())]
        host_config = self._api.create_host_config(
            auto_remove=True,
            runtime=spec.runtime,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            tmpfs=dict.fromkeys(folders, f"exec,nosuid,mode=1777,size={resources.disk_mb}m"),
            mem_limit=f"{resources.memory_mb}m",
            memswap_limit=f"{resources.memory_mb}m",
            nano_cpus=int(min(resources.cpus, self._cpus) * 1e9),
            pids_limit=resources.processes,
            ulimits=[Ulimit(name="core", soft=0, hard=0)],
            log_config=LogConfig(type="none"),
            **isolation,
        )
        labels = {RUN_LABEL: spec.run_id, _LIFETIME_LABEL: str(spec.lifetime), **options.pop("labels", {})}
        created = self._api.create_container(
            details["Id"],
            labels=labels,
            use_config_proxy=False,
            healthcheck={"test": ["NONE"]},
            host_config=host_config,
            **options,
        )
        return str(created["Id"])

    def _remove(self, container: str) -> None:
        with contextlib.suppress(DockerException, OSError):  # it may be gone already
            self._api.remove_container(container, force=True, v=True)

    @cached_property
    def _cpus(self) -> int:
        """The engine refuses more than it has, and it may be on another machine."""
        return int(self._api.info()["NCPU"])


class _Attachment:
    def __init__(self, api: docker.APIClient, container: str) -> None:
        self._stream: Any = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stream": 1})
        self._socket: socket.socket = getattr(self._stream, "_sock", self._stream)
        self._received = bytearray()
        self.on_close = contextlib.ExitStack()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, data: bytes) -> None:
        self._socket.settimeout(60)
        self._socket.sendall(data)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        while not (output := self._whole_frames()):
            if not (data := self._socket.recv(2**18)):
                break
            self._received += data
        return output

    def _whole_frames(self) -> bytes:
        frames = []
        while len(self._received) >= _FRAME_HEADER.size:
            end = _FRAME_HEADER.size + _FRAME_HEADER.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            frames.append(self._received[_FRAME_HEADER.size : end])
            del self._received[:end]
        return b"".join(frames)

    def close(self) -> None:
        self.on_close.close()
        self._stream.close()
        self._socket.close()


def _is_abandoned(container: dict[str, Any], running: set[str]) -> bool:
    """Judged without knowing its run, since several installations may share an engine."""
    labels, age = container["Labels"], time.time() - container["Created"]
    if _SANDBOX_LABEL in labels:
        return labels[_SANDBOX_LABEL] not in running
    return bool(
        age > (int(labels.get(_LIFETIME_LABEL, Spec.lifetime)) if container["Id"] in running else _STARTING_SECONDS)
    )


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise Blocked(f"{what}: {getattr(error, 'explanation', None) or error}") from error
