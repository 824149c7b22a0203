"""Everything that one command needs to reach what a Network allows."""

import os
from dataclasses import replace

from proofpatch_runner.sandbox.network.clients import learn_clients
from proofpatch_runner.sandbox.network.outside import origin
from proofpatch_runner.sandbox.network.proxy import Proxy, authorities
from proofpatch_runner.sandbox.network.rules import Network

# Outside the folders that an environment is saved from.
_BUNDLE, _NPMRC = "/tmp/.proofpatch/authorities.pem", "/tmp/.proofpatch/npmrc"
_CA_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
                 "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO")  # fmt: skip
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Access:
    """A proxy on the host, and the files and variables that point a sandbox's clients at it. None holds a secret."""

    def __init__(self, network: Network) -> None:
        clients = learn_clients(os.environ)
        if not network.registries:
            clients = replace(clients, registries=(), env={}, npmrc="", logins={})
        self.proxy = Proxy(network, clients)
        self.files = {_BUNDLE: authorities(clients), _NPMRC: clients.npmrc.encode()}
        # A sandbox's own servers are reached directly, unless a mirror on the host goes by the same name.
        mirrors = {origin(url)[0] for url in clients.registries}
        self.env = {
            **clients.env,
            **dict.fromkeys(_CA_VARIABLES, _BUNDLE),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(name for name in _LOOPBACK if name not in mirrors)),
            "NPM_CONFIG_GLOBALCONFIG": _NPMRC,
        }
