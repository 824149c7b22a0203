"""What a command with a network can reach. Every host here is a listener that the test made, on loopback."""

import hashlib
import os
import random
import re
from contextlib import ExitStack
from ipaddress import ip_address
from shlex import quote

import pytest
import trustme

from proofpatch_runner.sandbox.network.clients import basic, learn_clients
from proofpatch_runner.sandbox.network.rules import Network, is_public
from tests.support.listeners import Site, use_registry

AUTHORITY = trustme.CA()
PASSWORD = "dummy-mirror-password"
REGISTRIES, PUBLIC = Network(registries=True), Network(registries=True, public=True)
FETCH = """
import concurrent.futures, hashlib, os, sys, urllib.request
os.environ["no_proxy"] = ""
def fetch(argument):
    url, _, data = argument.partition(" ")
    try:
        body = urllib.request.urlopen(url, data.encode() * 100_000 or None).read()
        return body.decode() if len(body) < 100 else hashlib.sha256(body).hexdigest()
    except OSError as error:
        return error
print(*concurrent.futures.ThreadPoolExecutor(8).map(fetch, sys.argv[1:]), sep="\\n")
"""


@pytest.fixture
def site():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Site(*args, **options))


@pytest.fixture
def configure(monkeypatch, tmp_path):
    AUTHORITY.cert_pem.write_to_path(bundle := tmp_path / "company.pem")
    return lambda url, **variables: use_registry(monkeypatch, tmp_path, url, SSL_CERT_FILE=str(bundle), **variables)


@pytest.fixture
def mirror(site, configure):
    configure((mirror := site({"/a": b"from the mirror"}, AUTHORITY)).url)
    return mirror


def fetch(sandbox, network, *urls):
    return sandbox.run(f"python3 -c {quote(FETCH)} {' '.join(map(quote, urls))}", 60, network=network).output


def test_a_private_mirror_and_the_host_of_its_files_just_work(sandbox, site, mirror):
    storage = site({"/pip.whl": b"a wheel", "/other.whl": b"another"}, AUTHORITY)
    files = site({"/pip.whl": f"{storage.url}/pip.whl", "/other.whl": f"{storage.url}/other.whl"})
    mirror.pages["/simple/pip/"] = f'<a href="{files.url}/pip.whl#sha256=0">pip</a>'.encode()
    assert fetch(sandbox, REGISTRIES, f"{mirror.url}/a", f"{files.url}/other.whl") == "from the mirror\nanother\n"
    assert sandbox.run("echo $PIP_INDEX_URL", 30, network=REGISTRIES).output == f"{mirror.url}/simple\n"


def test_the_way_out_ends_with_the_command(sandbox, mirror):
    proxy = sandbox.run("echo -n $HTTPS_PROXY", 30, network=REGISTRIES).output
    assert "refused" in sandbox.run(f": </dev/tcp/127.0.0.1/{proxy.rpartition(':')[2]}", 30).output


def test_no_other_private_address_is_reachable_however_it_is_spelled(sandbox, site, mirror):
    private = site({"/": b"private"})
    mirror.pages["/moved"] = f"{private.url}/"
    names = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]
    urls = [f"{scheme}://{name}:{private.server_port}/" for name in names for scheme in ("http", "https")]
    for network in (PUBLIC, Network(hosts=("*",))):
        output = fetch(sandbox, network, *urls, *([f"{mirror.url}/moved"] if network.registries else []))
        assert len(re.findall("(?:Error|failed:) 40[03]", output)) == len(urls) + network.registries
        assert f"PROOFPATCH_PRIVATE_HOSTS={private.place}" in output
    assert private.requests == []


def test_a_refusal_names_the_host_and_the_line_that_allows_it(sandbox, site, mirror):
    other = site({"/": b"hello"})
    output = fetch(sandbox, REGISTRIES, f"https://localhost:{other.server_port}/")
    assert "proofpatch refused a connection: localhost is not allowed. To allow it, add `hosts: [localhost]`" in output


def test_listed_hosts_open_those_hosts_only(sandbox, site, mirror):
    listed, other = site({"/": b"listed"}), site({"/": b"other"})
    network = Network(hosts=(f"{listed.url}/",), private_hosts=("127.0.0.1",))
    lines = fetch(sandbox, network, f"{listed.url}/", f"{other.url}/", f"{mirror.url}/a").splitlines()
    assert [lines[0], "403" in lines[1], "403" in lines[2]] == ["listed", True, True]
    assert other.requests == mirror.requests == []


def test_much_data_crosses_unharmed_in_both_directions(sandbox, site, configure):
    pages = {f"/{n}": random.Random(n).randbytes(n * 1_000_003) for n in range(1, 5)}
    secure, plain = site(pages, AUTHORITY), site(pages)
    configure(secure.url, PIP_EXTRA_INDEX_URL=f"{plain.url} file:///not/in/the/sandbox")
    urls = [server.url + path for server in (secure, plain) for path in (*pages, "/echo upload")]
    expected = [hashlib.sha256(body).hexdigest() for body in (*pages.values(), b"upload" * 100_000)]
    assert fetch(sandbox, REGISTRIES, *urls).split() == expected * 2


def test_hundreds_of_connections_at_once_are_all_served(sandbox, site, configure):
    configure((mirror := site({"/a": b"ok"})).url)
    burst = f"""
import os, socket
port = int(os.environ["HTTP_PROXY"].rpartition(":")[2])
connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(400)]
for connection in connections:
    connection.sendall(b"GET {mirror.url}/a HTTP/1.0\\r\\n\\r\\n")
for connection in connections:
    with connection:
        print(connection.makefile().read()[-2:])
"""
    assert sandbox.run(f"python3 -c {quote(burst)}", 120, network=REGISTRIES).output == "ok\n" * 400


@pytest.mark.parametrize("authority", [AUTHORITY, None], ids=["https", "http"])
def test_a_mirrors_login_stays_outside_and_only_reads_packages(sandbox, site, configure, authority):
    pages = {
        "/repo/files/a": b"package",
        "/admin": b"admin",
        "/repo/../admin": b"admin",
        "/repo/%2e%2e/admin": b"admin",
    }
    mirror = site(pages, authority, login=basic("ci", PASSWORD))
    configure(f"{mirror.url}/repo".replace("://", f"://ci:{PASSWORD}@"))
    output = fetch(sandbox, REGISTRIES, *(mirror.url + path for path in pages), f"{mirror.url}/repo/files/a upload")
    assert output.splitlines() == ["package", *["HTTP Error 401: "] * 4]
    seen = sandbox.run("env; cat /proc/[0-9]*/{environ,cmdline} /tmp/.proofpatch/*", 30, network=REGISTRIES).output
    assert f"PIP_INDEX_URL={mirror.url}/repo/simple" in seen
    assert PASSWORD not in seen
    assert mirror.login.split()[1] not in seen


def test_the_operators_proxy_is_the_way_out(sandbox, site, configure):
    mirror, company = site({"/a": b"through it"}, AUTHORITY), site()
    configure(mirror.url, HTTPS_PROXY=f"http://ci:{PASSWORD}@{company.place}")
    assert fetch(sandbox, REGISTRIES, f"{mirror.url}/a") == "through it\n"
    [(method, target, headers)] = company.requests
    assert (method, target, headers["Proxy-Authorization"]) == ("CONNECT", mirror.place, basic("ci", PASSWORD))
    assert PASSWORD not in sandbox.run("env", 30, network=REGISTRIES).output


def test_commands_end_in_the_same_ways_as_without_a_network(sandbox, mirror):
    done = sandbox.run("echo out; printf err >&2; read x || exit 7; sleep 999 &", 30, network=REGISTRIES)
    assert (done.output, done.exit_code) == ("out\nerr", 7)
    done = sandbox.run("echo begun; sleep 999 & sleep 999", 1, network=REGISTRIES)
    assert (done.output, done.timed_out) == ("begun\n", True)
    mirror.pages["/big"] = b"0123456789ab 0\necho stray\0\n" * 500_000
    download = f"python3 -c {quote(FETCH)} {mirror.url}/big"
    assert sandbox.run(f"{download} & sleep 0.2; kill -KILL $PPID; wait", 30, network=REGISTRIES).exit_code == 137
    assert sandbox.run("echo next", 30).output == "next\n"


def test_logins_are_read_from_npmrc_and_netrc(configure, tmp_path):
    configure("https://127.0.0.1:1", DUMMY_TOKEN="dummy-token")
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login ci password {PASSWORD}\n")
    (tmp_path / "npmrc").write_text(
        "@company:registry = https://localhost:2/npm/\r\n//localhost:2/:_authToken=${DUMMY_TOKEN}\r\n"
        "//localhost:3/:_authToken=for-publishing-elsewhere\r\n"
    )
    clients = learn_clients(os.environ)
    assert clients.logins == {
        "https://127.0.0.1:1/": basic("ci", PASSWORD),
        "https://127.0.0.1:1/npm/": basic("ci", PASSWORD),
        "https://localhost:2/": "Bearer dummy-token",
    }
    assert "@company:registry=https://localhost:2/npm/\n" in clients.npmrc
    assert "dummy" not in repr(clients)


@pytest.mark.parametrize(
    "address",
    ["10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1",
     "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"],
)  # fmt: skip
def test_these_addresses_are_not_public(address):
    assert not is_public(ip_address(address))
