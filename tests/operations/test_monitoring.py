"""Metrics, alerts and logs."""

import json
import re

from conftest import PROGRAMS, ROOT, USERNAMES

ALERTS = ROOT / "deploy" / "alerts.yml"


def test_metrics_count_what_happened_and_promtool_accepts_them(serve_everything, run):
    server = serve_everything()
    assert [server.claim("alice"), server.claim("Alice")] == [201, 409]
    server.call("POST", f"{USERNAMES}/check", json={"ids": ["alice", "bob", "carl"]})
    metrics = server.call("GET", "/metrics").text
    for line in [
        'bloomgate_registry_checks_total{registry="usernames"} 3',
        'bloomgate_registry_decided_by_filter_total{registry="usernames"} 2',
        'bloomgate_registry_state{registry="usernames",state="ready"} 1',
        'bloomgate_http_request_seconds_count{operation="claim",code="409"} 1',
    ]:
        assert line in metrics.splitlines()
    run(PROGRAMS, "promtool", "check", "metrics", input=metrics)

    watched = set(re.findall(r"bloomgate_\w+", ALERTS.read_text()))
    assert len(watched) >= 4
    assert watched <= set(re.findall(r"bloomgate_\w+", metrics))


def test_each_alert_fires_on_its_cause(run):
    run(PROGRAMS, "promtool", "check", "rules", ALERTS)
    run(PROGRAMS, "promtool", "test", "rules", ROOT / "tests" / "operations" / "alerts.test.yml")


def test_the_log_is_json_and_holds_no_id_or_token(serve):
    server = serve("--log-format", "json", environment={"BLOOMGATE_TOKEN": "secret-token"})
    codes = [server.claim(name, token="secret-token") for name in ["secret-id", "secret id"]]
    assert [*codes, server.claim("secret-id", token="secret-guess")] == [201, 422, 401]
    server.stop()
    lines = [json.loads(line) for line in server.log]
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines)
    assert any(line.get("registry") == "usernames" for line in lines)
    assert "secret" not in "".join(
        line["message"] for line in lines if "data directory" not in line["message"]
    )
