"""Sandboxes as Docker containers."""

import contextlib
import os
import socket
import struct
from collections.abc import Iterator
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig

from proofpatch_runner.errors import Blocked
from proofpatch_runner.sandbox.backend import ENVIRONMENT, NOBODY, WRITABLE, Channel, Spec, supervisor_command

RUN_LABEL = "proofpatch.run"
_FRAME_HEADER = struct.Struct(">4xI")


class Docker:
    name = "docker"

    def __init__(self) -> None:
        with _explained("No Docker engine answers"):
            self._api = docker.from_env().api

    def identify(self, image: str) -> str:
        with _explained(f"The image {image} is not here and could not be pulled"):
            try:
                return str(self._api.inspect_image(image)["Id"])
            except ImageNotFound:
                self._api.pull(image)
                return str(self._api.inspect_image(image)["Id"])

    def start(self, spec: Spec) -> Channel:
        with _explained(f"Docker could not start a container from {spec.image}"):
            container = self._api.create_container(
                spec.image,
                entrypoint=supervisor_command(),
                user=f"{NOBODY}:{NOBODY}",
                working_dir="/",
                environment=ENVIRONMENT,
                labels={RUN_LABEL: spec.run_id},
                # Standard input closes with our connection, so the container ends even if we are killed.
                stdin_open=True,
                use_config_proxy=False,
                healthcheck={"test": ["NONE"]},
                host_config=self._host_config(spec),
            )["Id"]
            attachment = _Attachment(self._api, container)
            try:
                self._api.start(container)
            except BaseException:
                attachment.close()
                raise
            return attachment

    def _host_config(self, spec: Spec) -> Any:
        resources = spec.resources
        return self._api.create_host_config(
            auto_remove=True,
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            tmpfs=dict.fromkeys(WRITABLE, f"exec,nosuid,mode=1777,size={resources.disk_mb}m"),
            network_mode=self._open_network() if spec.network else "none",
            mem_limit=f"{resources.memory_mb}m",
            memswap_limit=f"{resources.memory_mb}m",
            nano_cpus=int(min(resources.cpus, os.cpu_count() or 1) * 1e9),
            pids_limit=resources.processes,
            log_config=LogConfig(type="none"),
        )

    def _open_network(self) -> str:
        return "bridge" if self._api.networks(names=["bridge"]) else "host"


class _Attachment:
    def __init__(self, api: docker.APIClient, container: str) -> None:
        self._api, self._container = api, container
        self._stream: Any = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stream": 1})
        self._socket: socket.socket = getattr(self._stream, "_sock", self._stream)
        self._received = bytearray()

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
        with contextlib.suppress(DockerException, OSError):  # it may be gone already
            self._api.remove_container(self._container, force=True, v=True)
        self._stream.close()
        self._socket.close()


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise Blocked(f"{what}: {getattr(error, 'explanation', None) or error}") from error
