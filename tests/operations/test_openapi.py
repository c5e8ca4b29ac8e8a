"""The server against its own description."""

import re
import sys
from pathlib import Path

from conftest import TOKENS

# Every other route must need the full token. A new route is thus tried without being listed.
OPEN = {"GET /healthz", "GET /readyz"}
READ = {
    "GET /metrics",
    "GET /openapi.json",
    "GET /v1/plan",
    "GET /v1/registries",
    "GET /v1/registries/{name}",
    "GET /v1/registries/{name}/check",
    "POST /v1/registries/{name}/check",
    "GET /v1/registries/{name}/suggest",
    "GET /v1/filters",
    "GET /v1/filters/{name}",
    "POST /v1/filters/{name}/check",
    "GET /v1/blocklists",
    "GET /v1/blocklists/{name}",
    "GET /v1/blocklists/{name}/check",
    "POST /v1/blocklists/{name}/check",
}


def test_every_route_with_each_token(serve_everything):
    server = serve_everything(environment=TOKENS)
    paths = server.call("GET", "/openapi.json", "read-token").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert OPEN | READ < routes

    for route in routes:
        method, path = route.replace("{name}", "usernames").split()
        codes = [server.call(method, path, token).status_code for token in [None, "full", *TOKENS.values()]]
        refusals = [code if code in (401, 403) else None for code in codes]
        if route in OPEN:
            assert refusals == [None] * 4, route
        else:
            assert refusals == [401, 401, None, None if route in READ else 403], route


def test_the_console_needs_no_token(serve):
    server = serve(environment=TOKENS)
    page = server.call("GET", "/")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    parts = re.findall(r'"(console/[^"]+)"', page.text)
    assert {server.call("GET", f"/{part}").status_code for part in parts} == {200}


def test_schemathesis_finds_nothing(serve_everything, run):
    server = serve_everything()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    schemathesis = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--seed", "1", "--max-examples", "20", "--generation-database", "none"]
    report = run(*schemathesis, *options, "--phases", "examples,coverage,fuzzing")
    assert int(re.findall(r"(\d+) generated", report)[-1]) > 200
