"""The timeline page in a real browser, and `explain`, both reading a journal that is being written."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import loopback
from support.crd import READY, stalled
from support.daemon import kubewhy

pytestmark = pytest.mark.concurrent

HTML = '<img id="injected" src="x" onerror="document.title=1"><script>document.title=1</script>'
# Clears the screen, sets the window's title, and starts a sequence with the one-byte CSI.
ESCAPES = "\x1b[2J\x1b]0;renamed\x07\x9b31m"


def assert_plain(text):
    assert HTML in text and "the end" in text, text
    assert not set("\x1b\x07\x9b") & set(text), repr(text)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        expect.set_options(timeout=30_000)
        yield browser.new_page(viewport={"width": 1280, "height": 800})
        browser.close()


@pytest.fixture
def open_front_page(page, background):
    def open_on(state_dir):
        port = loopback.free_port()
        ui = background("ui", "--state-dir", state_dir, "--listen", f"127.0.0.1:{port}")
        ui.eventually(lambda: loopback.get(port, "/")[0] == 200, "the front page")
        origin = f"http://127.0.0.1:{port}/"
        page.goto(origin)
        return origin

    return open_on


def screenshot(page, name):
    if directory := os.environ.get("SCREENSHOTS"):
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{directory}/{name}-{scheme}.png", full_page=True)


def test_a_click_leads_from_the_front_page_to_a_deletions_evidence(node, namespace, daemon, page, open_front_page):
    namespace.statefulset()
    run = daemon()
    namespace.roll()
    namespace.settle()
    deleted = run.record(type="delete", name="db-1", status="Successful")
    run.await_rollouts()

    requested = []
    page.on("request", lambda request: requested.append(request.url))
    origin = open_front_page(run.state_dir)
    screenshot(page, "front")
    page.get_by_role("link", name="db-1").first.click()

    entry = page.locator("details:target, details[open]").filter(has=page.locator("table.evidence")).filter(has_text="db-1").first
    expect(entry).to_contain_text("RollingUpdate")
    evidence = entry.locator("table.evidence")
    expect(evidence).to_be_visible()
    for item in deleted["evidence"]:
        expect(evidence).to_contain_text(item["field"])
    screenshot(page, "evidence")
    assert [url for url in requested if not url.startswith((origin, "data:"))] == []

    explained = kubewhy("explain", "pod/db-1", "-n", namespace.name, "--state-dir", run.state_dir, "-o", "events")
    assert explained.returncode == 0, explained.stderr
    assert "RollingUpdate" in explained.stdout and "statefulset.apps/db" in explained.stdout


def test_html_and_terminal_escapes_in_a_message_stay_plain_text(namespace, widgets, daemon, page, open_front_page):
    widgets.create("noisy", READY)
    run = daemon("--watch", widgets.name)
    widgets.set_status("noisy", stalled(f"{HTML} {ESCAPES} the end"))
    run.record(type="status", status="Failed")
    run.await_rollouts()
    widgets.uninstall()  # The history must not need the CRD.

    open_front_page(run.state_dir)
    expect(page.locator("#injected")).to_have_count(0)
    page.get_by_role("link", name="noisy").first.click()
    expect(page.locator("body")).to_contain_text(HTML)
    assert_plain(page.locator("body").text_content())
    expect(page.locator("#injected")).to_have_count(0)
    assert page.title() != "1"
    screenshot(page, "escapes")

    explained = kubewhy("explain", "widget/noisy", "-n", namespace.name, "--state-dir", run.state_dir, "-o", "events")
    assert explained.returncode == 0, explained.stderr
    assert_plain(explained.stdout)
