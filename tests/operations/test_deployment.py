"""TLS, the systemd unit, shell completions and the Django example."""

import os
import re
import shlex
import socket
import sqlite3
import subprocess
import sys

import pytest
import requests
import trustme
from conftest import BINARY, PROGRAMS, ROOT, TOKENS, eventually


def test_tls(serve, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    for name in ["own", "other"]:
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / name)
    server = serve("--tls-cert", "own", "--tls-key", "own")
    assert server.url.startswith("https:")
    with pytest.raises(requests.ConnectionError):
        requests.get(server.url.replace("https", "http") + "/healthz", timeout=60)
    assert server.claim("alice", verify=tmp_path / "authority.pem") == 201

    for key, cause in [("other", "cannot be used together"), ("authority.pem", "cannot read a private key")]:
        command = [BINARY, "serve", "--tls-cert", "own", "--tls-key", key]
        refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr


def test_the_systemd_unit_is_valid_and_its_command_serves(serve, tmp_path):
    unit = (
        (ROOT / "deploy" / "bloomgate.service").read_text().replace("/usr/local/bin/bloomgate", str(BINARY))
    )
    (tmp_path / "bloomgate.service").write_text(unit)
    verify = [PROGRAMS, "systemd-analyze", "verify", "--recursive-errors=no", tmp_path / "bloomgate.service"]
    verdict = subprocess.run(verify, capture_output=True, text=True)
    assert (verdict.returncode, "bloomgate.service" in verdict.stderr) == (0, False), verdict.stderr

    command = re.findall(r"ExecStart=\S+ serve (.*)", unit)[0]
    arguments = shlex.split(command.replace("/etc/bloomgate/", "").replace("/var/lib/", ""))
    assert serve(*arguments, config="[registries.usernames]").claim("alice") == 201


def test_bash_completes_commands_and_flags(run, tmp_path):
    (tmp_path / "completions").write_text(run(BINARY, "completions", "bash"))
    for words, expected in [(["ser"], "serve"), (["serve", "--tls-c"], "--tls-cert")]:
        line = f"COMP_WORDS=(bloomgate {' '.join(words)}); COMP_CWORD={len(words)}"
        complete = f'. ./completions; {line}; _bloomgate bloomgate {words[-1]} ""; echo "${{COMPREPLY[@]}}"'
        assert run("bash", "-c", complete).split() == [expected]


def test_django_asks_bloomgate_and_falls_back_to_its_own_query(serve, run, tmp_path, request):
    example = [sys.executable, ROOT / "examples" / "django" / "signup.py"]
    run(*example, "migrate")
    run(BINARY, *shlex.split(re.findall(r"bloomgate (attach .*)", example[1].read_text())[0]))
    server = serve(environment=TOKENS)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    environment = os.environ | {"BLOOMGATE_URL": server.url, "BLOOMGATE_READ_TOKEN": "read-token"}
    django = subprocess.Popen([*example, "runserver", "--noreload", address], cwd=tmp_path, env=environment)
    request.addfinalizer(django.kill)
    visitor = requests.Session()

    def check(name):
        try:
            return tuple(visitor.get(f"http://{address}/check", params={"username": name}).json().values())
        except requests.ConnectionError:
            return None

    def sign_up(name):
        form = {"username": name, "csrfmiddlewaretoken": visitor.cookies["csrftoken"]}
        return visitor.post(f"http://{address}/signup", form).status_code

    eventually(lambda: check("홍길동") == (True, "filter"))
    assert [sign_up("홍길동"), sign_up("홍길동"), sign_up("two words")] == [201, 409, 422]
    eventually(lambda: check("홍길동") == (False, "database"))

    # The registry loses its UNIQUE column, while Django's view of the table keeps working.
    database = sqlite3.connect(tmp_path / "site.sqlite")
    database.executescript(
        "ALTER TABLE auth_user RENAME TO people; CREATE VIEW auth_user AS SELECT * FROM people"
    )
    eventually(
        lambda: server.call("GET", "/v1/registries/members/check?id=a", "read-token").status_code == 503
    )
    assert [check("홍길동"), check("bob")] == [(False, "django"), (True, "django")]
    server.stop()
    assert check("홍길동") == (False, "django")
