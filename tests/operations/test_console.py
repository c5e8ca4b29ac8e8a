"""The console in headless Chromium. With BLOOMGATE_SCREENSHOTS set to a folder, pictures go there."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import BINARY, PROGRAMS, TOKENS, USERNAMES
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=window.hacked=1>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    executable = shutil.which("chromium")
    if not executable:
        executable = tmp_path_factory.mktemp("browser") / "chromium"
        executable.write_text(f'#!/bin/sh\nexec "{PROGRAMS}" chromium "$@"\n')
        executable.chmod(0o755)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """Opens a server's console. It may load nothing from elsewhere, and no script may fail."""
    pages, faults = [], []

    def visit(server, **options):
        page = browser.new_page(**options)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.goto(server.url)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert faults == []


def check(page, name, verdict):
    page.fill("#id", name)
    expect(page.locator("#verdict")).to_contain_text(verdict)


def card(page, name):
    return page.locator(".unit").filter(has=page.get_by_role("heading", name=name, exact=True))


def test_a_sign_up_with_the_keyboard_alone(serve, visit):
    server = serve()
    assert server.claim("alice") == 201
    page = visit(server)
    verdict, way = page.locator("#verdict"), page.locator("#way .decided")

    page.keyboard.type("ALICE")
    expect(verdict).to_contain_text("Taken. “ALICE”")
    expect(way).to_contain_text("Database")
    expect(page.locator("#offers button")).to_have_count(3)
    offered = page.locator("#offers button").first.inner_text()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(verdict).to_contain_text(f"Available. “{offered}”")
    expect(way).to_contain_text("Filter")
    expect(page.locator("#timing")).to_contain_text(re.compile(r"filter in [\d.]+ ms"))
    page.keyboard.press("Enter")
    expect(verdict).to_contain_text("Claimed.")
    assert server.claim(offered) == 409

    check(page, "two words", "Invalid:")
    expect(way).to_contain_text("Rules")
    expect(page.locator("#claim")).to_be_disabled()


def test_hangul_is_checked_while_its_last_syllable_is_open(serve, visit):
    server = serve()
    assert server.claim("홍길동") == 201
    page = visit(server)
    keyboard = page.context.new_cdp_session(page)
    for steps in ["ㅎ호홍", "ㄱ기길", "ㄷ도동"]:
        if steps != "ㅎ호홍":
            keyboard.send("Input.insertText", {"text": page.input_value("#id")[-1]})
        for text in steps:
            keyboard.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
    expect(page.locator("#verdict")).to_contain_text("Taken. “홍길동”")
    expect(page.locator("#id")).to_have_value("홍길동")


def test_a_name_lost_between_check_and_claim(serve, visit):
    server = serve()
    page = visit(server)
    check(page, "bob", "Available.")
    assert server.claim("Bob") == 201
    page.click("#claim")
    expect(page.locator("#verdict")).to_contain_text("Someone else claimed “bob”")
    expect(page.locator("#offers button")).to_have_count(3)


def test_a_late_reply_does_not_overwrite_a_newer_one(serve, visit):
    server = serve()
    assert server.claim("carl") == 201
    page, held = visit(server), []
    is_older = re.compile(r"check\?id=car$")
    page.route(is_older, lambda route: held.append(route))
    with page.expect_request(is_older):
        page.fill("#id", "car")
    check(page, "carl", "Taken.")

    with page.expect_request_finished(lambda request: is_older.search(request.url)):
        held[0].continue_()
    # The page has dealt with that reply by the time it has a later one.
    page.evaluate("fetch('healthz').then((reply) => reply.text())")
    assert "Taken. “carl”" in page.inner_text("#verdict")
    assert page.is_disabled("#claim")


def test_a_server_that_is_down_and_comes_back(serve, visit):
    server = serve()
    page = visit(server)
    check(page, "dora", "Available.")
    server.stop()
    check(page, "dorah", "Not known.")
    expect(page.locator("#down")).to_be_visible()
    expect(page.locator("#claim")).to_be_disabled()
    expect(page.locator("#cards")).to_have_class(re.compile("stale"))

    serve(port=server.port)
    expect(page.locator("#verdict")).to_contain_text("Available. “dorah”")
    expect(page.locator("#down")).to_be_hidden()


def test_tokens(serve, visit):
    page = visit(serve(environment=TOKENS))

    def give(token, when_told):
        expect(page.locator("#token-reason")).to_contain_text(when_told)
        page.fill("#token", token)
        page.keyboard.press("Enter")

    give("wrong", "needs a token")
    give("read-token", "does not accept")
    check(page, "erin", "Available.")
    page.click("#claim")
    give("full-token", "needs the full token")
    page.click("#claim")
    expect(page.locator("#verdict")).to_contain_text("Claimed.")
    assert "token" not in page.url + page.evaluate("JSON.stringify(localStorage)")


def test_markup_stays_text(serve, visit):
    server = serve(config="[registries.titles]")
    assert server.call("PUT", f"/v1/filters/{MARKUP}", json={"capacity": 9}).ok
    page = visit(server)
    expect(card(page, MARKUP)).to_be_visible()
    check(page, MARKUP, f"Available. “{MARKUP}”")
    page.click("#claim")
    expect(page.locator("#verdict")).to_contain_text(f"Claimed. “{MARKUP}”")
    check(page, f"{MARKUP} ", "Taken.")
    expect(page.locator("#offers button").first).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_health_follows_the_server(serve_everything, visit):
    server = serve_everything()
    page = visit(server)
    registry = card(page, "usernames")
    expect(registry.locator(".pill")).to_have_text("ready")
    assert server.claim("alice") == 201
    server.call("POST", f"{USERNAMES}/check", json={"ids": ["alice", "bob", "carl", "dora"]})
    expect(registry).to_contain_text("IDs1")
    expect(registry).to_contain_text("Kept from the database75%")
    expect(registry.locator("polyline")).to_have_attribute("points", re.compile(r",4\.0"))

    server.call("POST", "/v1/blocklists/malware/check", json={"urls": ["ads7.example", "shop.example"]})
    expect(card(page, "malware")).to_contain_text("Decided by the filter50%Blocked50%")


def test_a_filter_that_has_grown_or_is_full_says_so(serve, visit):
    server = serve()
    page = visit(server)
    for name, grows in [("grown", True), ("saturated", False)]:
        server.call("PUT", f"/v1/filters/{name}", json={"capacity": 100, "grows": grows})
        expect(card(page, name).locator(".pill")).to_have_text("ready")
        server.call("POST", f"/v1/filters/{name}/add", json={"keys": [str(key) for key in range(200)]})
        expect(card(page, name).locator(".pill")).to_have_text(name)


def test_the_calculator_agrees_with_plan(serve, visit, run):
    page = visit(serve())
    field = {name: page.locator(f"input[name={name}]") for name in ["capacity", "error_rate", "memory"]}

    def plan(*arguments):
        return json.loads(run(BINARY, "plan", "--json", *arguments))

    expect(field["memory"]).to_have_value(f"{plan('--capacity', '1B')['bytes'] / 1e9:.3} GB")
    expect(page.locator("#plan-plot .curve")).to_have_count(2)
    page.get_by_role("radio", name="Keys").check()
    field["memory"].fill("256M")
    expect(field["capacity"]).to_have_value(f"{plan('--memory', '256M', '--error-rate', '1%')['capacity']:,}")
    page.get_by_role("radio", name="Error rate").check()
    field["capacity"].fill("1e8")
    rate = plan("--memory", "256M", "--capacity", "1e8")["error_rate"]
    page.wait_for_function(
        "([field, rate]) => Math.abs(field.value / rate - 1) < 0.01",
        arg=[field["error_rate"].element_handle(), rate],
    )
    field["capacity"].fill("many")
    expect(page.locator("#plan-summary")).to_contain_text("capacity:")
    expect(field["error_rate"]).to_have_value("")


def test_eight_bits_show_a_false_positive_and_a_lost_key(serve, visit):
    page = visit(serve())
    answer = page.locator("#toy-answer")
    expect(answer).to_contain_text("false positive. bob is on bits 1 and 3, set by alice and carl")
    for key, bits in [("alice", "1 and 5"), ("carl", "3 and 5")]:
        page.fill("#toy-key", key)
        expect(answer).to_contain_text(f"it is there. {key} is on bits {bits}")
    page.get_by_role("button", name="Delete alice").click()
    expect(page.locator("#toy-lesson")).to_contain_text("carl is lost")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1120), ("dark", 1120), ("light", 320)])
def test_each_theme_and_width(serve_everything, visit, scheme, width):
    server = serve_everything()
    assert server.claim("홍길동") == 201
    names = [f"user{number}" for number in range(900)]
    server.call("POST", "/v1/filters/seen/add", json={"keys": names})
    server.call("POST", f"{USERNAMES}/check", json={"ids": names})
    server.call(
        "POST", "/v1/blocklists/malware/check", json={"urls": [f"ads{7 * n}.example" for n in range(9000)]}
    )
    page = visit(server, color_scheme=scheme, viewport={"width": width, "height": 800})
    check(page, "홍길동", "Taken.")
    expect(page.locator("#offers button")).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    if folder := os.environ.get("BLOOMGATE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{scheme}-{width}.png"), full_page=True)

    def is_dark():
        return (
            int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128
        )

    assert is_dark() == (scheme == "dark")
    page.click("#theme")
    page.reload()
    assert is_dark() != (scheme == "dark")
