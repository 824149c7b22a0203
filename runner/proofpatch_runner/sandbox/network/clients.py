"""What the operator's package clients are configured for, learned by asking them."""

import ast
import base64
import contextlib
import json
import netrc
import re
import ssl
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from shlex import quote
from urllib.parse import unquote, urlsplit

import certifi

_FRESH_SECONDS = 300  # a mirror's tokens rotate
_PIP = f"$(command -v pip3 || command -v pip || echo {quote(sys.executable)} -m pip)"
_QUESTIONS = (
    f"{_PIP} config list",
    f"COLUMNS=500 {_PIP} download --help",
    "npm config list --long --json --no-update-notifier",
    "GOTOOLCHAIN=local go env -json",
)
_CONFIGURES_CLIENTS = re.compile(r"(?i)^(PATH|HOME|LD_LIBRARY_PATH)$|^(PIP_|NPM_|GO|XDG_|PYENV_|ASDF_|MISE_|VOLTA_)")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@dataclass(frozen=True)
class Clients:
    registries: tuple[str, ...] = ()
    """Their URLs. Like everything here but `logins` and `proxies`, these hold no credentials."""
    samples: tuple[str, ...] = ()
    """Pages that link to a package, and so show where a registry keeps its files."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables that point a sandbox's clients at the same registries."""
    npmrc: str = ""
    authorities: str = ""
    logins: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The Authorization header for each start of a URL."""
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The way out of the operator's network, in the form of urllib's getproxies()."""


def learn_clients(environ: Mapping[str, str]) -> Clients:
    variables = frozenset(item for item in environ.items() if _CONFIGURES_CLIENTS.search(item[0]))
    pip_config, pip_help, npm_config, go_config = _ask(variables, time.monotonic() // _FRESH_SECONDS)
    pip, npm, go = _pip(pip_config, pip_help, environ), _npm(npm_config, environ), _go(go_config, environ)

    indexes = _urls(pip.get("index-url", ""))[:1]
    extras, links = _urls(pip.get("extra-index-url", "")), _urls(pip.get("find-links", ""))
    scopes = {key: url for key, url in npm.items() if re.fullmatch(r"(@.+:)?registry", key) and _urls(url)}
    configured = [
        *indexes,
        *extras,
        *links,
        *scopes.values(),
        *registries_in(f"{go.get('GOPROXY')}\n{go.get('GOSUMDB')}"),
    ]
    env = {
        **dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "PIPENV_PYPI_MIRROR"), " ".join(indexes)),
        **dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL"), " ".join(extras)),
        "PIP_FIND_LINKS": " ".join(links),
        "PIP_TRUSTED_HOST": " ".join(pip.get("trusted-host", "").split()),
        **dict.fromkeys(("YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"), scopes.get("registry", "").rstrip("/")),
        **go,
    }
    pages = [(url, "pip/") for url in (*indexes, *extras)] + [(url, "npm/latest") for url in scopes.values()]
    return Clients(
        registries=tuple(map(_anonymous, configured)),
        samples=tuple(f"{_anonymous(url).rstrip('/')}/{page}" for url, page in pages),
        env={name: _anonymous(value) for name, value in env.items() if value},
        npmrc="".join(f"{key}={_anonymous(url)}\n" for key, url in scopes.items()),
        authorities=_authorities([pip.get("cert"), npm.get("cafile"), *map(environ.get, _CA_VARIABLES)]),
        logins=dict([*_url_logins(configured, environ), *_npm_logins(scopes.values(), npm)]),
        proxies=_proxies(environ, pip.get("proxy") or npm.get("https-proxy") or npm.get("proxy")),
    )


def registries_in(answers: str) -> list[str]:
    """In what clients print, a setting on each line. Go names its checksum database without a scheme."""
    return _urls(re.sub(r"(?m)^[\w-]+\.[\w.-]+(?=\+|$)", r"https://\g<0> ", answers))


def basic(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


@lru_cache(maxsize=1)
def _ask(variables: frozenset[tuple[str, str]], _period: float) -> list[str]:
    """Asked far from any checkout, whose own configuration must have no say. A missing client says nothing."""
    ask = partial(subprocess.run, shell=True, cwd="/", env=dict(variables), capture_output=True, text=True)
    with ThreadPoolExecutor() as pool:
        return [answer.stdout for answer in pool.map(ask, _QUESTIONS)]


def _pip(listing: str, usage: str, environ: Mapping[str, str]) -> dict[str, str]:
    default = re.search(r"--index-url <url>.*?\(default\s+(\S+)\)", usage, re.DOTALL)
    settings = {"index-url": default[1]} if default else {}
    if mirror := environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL"):
        settings["index-url"] = mirror
    for section in ("global", "install"):
        settings |= {key: ast.literal_eval(value) for key, value in re.findall(rf"(?m)^{section}\.(.+?)=(.+)", listing)}
    return settings | _prefixed(environ, "pip_")


def _npm(listing: str, environ: Mapping[str, str]) -> dict[str, str]:
    """npm never prints credentials, so its files are read too."""
    overrides = _prefixed(environ, "npm_config_")
    settings = {key: value for key, value in _json(listing).items() if isinstance(value, str)} | overrides
    for path in (settings.get("globalconfig"), settings.get("userconfig", f"{environ.get('HOME')}/.npmrc")):
        for key, value in re.findall(r"""(?m)^\s*([^\s#;=]+)\s*=\s*["']?(.*?)["']?\s*$""", _read(path)):
            settings[key] = re.sub(r"\$\{(\w+)\??\}", lambda name: environ.get(name[1], ""), value)
    return settings | overrides


def _go(listing: str, environ: Mapping[str, str]) -> dict[str, str]:
    settings = {**environ, **_json(listing)}
    return {name: str(settings[name]) for name in ("GOPROXY", "GOSUMDB", "GONOSUMDB") if settings.get(name)}


def _url_logins(urls: Iterable[str], environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    known = {}
    with contextlib.suppress(OSError, netrc.NetrcParseError):
        known = netrc.netrc(environ.get("NETRC") or f"{environ.get('HOME')}/.netrc").hosts
    for url in urls:
        parts = urlsplit(url)
        # A Python index keeps its files beside its pages.
        start = re.sub(r"/\+?simple$", "", _anonymous(url).rstrip("/")) + "/"
        if parts.username:
            yield start, basic(unquote(parts.username), unquote(parts.password or ""))
        elif login := known.get(parts.hostname or ""):
            yield start, basic(login[0], login[2])


def _npm_logins(urls: Iterable[str], npm: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for url in urls:
        scheme, _, rest = f"{_anonymous(url).rstrip('/')}/".partition(":")
        for key, value in npm.items():
            place, _, name = key.rpartition(":")
            if not (value and place and rest.startswith(start := f"{place.rstrip('/')}/")):
                continue
            if name == "_authToken":
                yield f"{scheme}:{start}", f"Bearer {value}"
            elif name == "_auth":
                yield f"{scheme}:{start}", f"Basic {value}"
            elif name == "_password":
                yield f"{scheme}:{start}", basic(npm.get(f"{place}:username", ""), base64.b64decode(value).decode())


def _proxies(environ: Mapping[str, str], of_clients: str | None) -> dict[str, str]:
    found = {kind: environ.get(f"{kind}_proxy") or environ.get(f"{kind.upper()}_PROXY") for kind in ("http", "https")}
    urls = {kind: url for kind, variable in found.items() if (url := variable or of_clients)}
    exceptions = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    return {kind: url if "://" in url else f"http://{url}" for kind, url in urls.items()} | {"no": exceptions}


def _authorities(paths: Iterable[str | None]) -> str:
    """Only certificates: a bundle is sometimes saved together with a key."""
    text = "".join(map(_read, [*paths, ssl.get_default_verify_paths().cafile or certifi.where()]))
    return "\n".join(dict.fromkeys(re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)))


def _prefixed(environ: Mapping[str, str], prefix: str) -> dict[str, str]:
    found = {name[len(prefix) :]: value for name, value in environ.items() if name.lower().startswith(prefix) and value}
    return {name if name.startswith("//") else name.lower().replace("_", "-"): value for name, value in found.items()}


def _urls(text: str) -> list[str]:
    """Indexes in the host's folders are left out, since no sandbox can see them."""
    return re.findall(r"https?://[^\s,|]+", text)


def _anonymous(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _json(text: str) -> dict[str, object]:
    try:
        return dict(json.loads(text))
    except ValueError:
        return {}


def _read(path: str | None) -> str:
    try:
        return Path(path).expanduser().read_text(errors="replace") if path else ""
    except OSError:
        return ""
