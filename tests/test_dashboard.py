"""The dashboard in real Chromium, against real runs."""

import re

import pytest
from playwright.sync_api import expect

from testbed.browser import open_page
from testbed.gpus import BUSY, IDLE, fit_gpus
from testbed.site import Site, start_server

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
TRAIN = f"""[ $MUSTER_NODE_RANK = 0 ] || sleep 999
    echo '{MARKUP}'; printf '\\033[31m10%%\\r100%%\\033[0m\\n'
    for i in $(seq 9999); do
      echo "step $i loss 3.$((1000 - i))"; sleep 0.2
      [ $MUSTER_ATTEMPT.$i != 0.3 ] || exit 1
    done"""


@pytest.fixture
def page():
    with open_page() as opened:
        yield opened


def test_it_answers_only_its_own_page_on_loopback_with_the_token(muster):
    site = Site(muster, "dashboard", "--port", "0")
    assert site.url.startswith("http://127.0.0.1:")
    assert [site("GET", "runs", token).status for token in (None, "", "x")] == [401] * 3
    assert site("GET", "runs", site.token, Host="localhost:9000").status == 200
    for path in ("runs", "/"):
        assert site("GET", path, site.token, Host="rebound.example").status == 403
        assert site("GET", path, site.token, Origin="http://127.0.0.1:1").status == 403
    assert "default-src 'self'" in site("GET", "/", None).headers["Content-Security-Policy"]


def test_a_run_is_found_watched_searched_and_cancelled_by_keyboard(muster, page):
    fit_gpus(muster, BUSY, BUSY, BUSY | {"reasons": 0x40}, IDLE)
    job = {"nodes": 2, "gpus": "H100:2", "limits": {"restarts": 1}, "run": TRAIN}
    run_id = muster.submit_job(name="train", **job)
    muster.run_job(name="other", run=f"echo '{MARKUP}'; exit 1", status=1)
    page.goto(Site(muster, "dashboard", "--port", "0").address)
    expect(page.locator("tbody tr")).to_have_count(2)
    assert "token" not in page.url
    page.keyboard.type("/trai")
    expect(page.locator("tbody tr")).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)

    expect(page.get_by_role("heading", level=1)).to_have_text("train")
    loss = page.locator("section", has=page.get_by_role("img", name="Loss"))
    expect(loss.locator(".restart")).to_have_count(1)
    loss.get_by_role("img").focus()
    for _ in range(50):
        page.keyboard.press("ArrowLeft")
    expect(loss.locator("output")).to_contain_text("3.999 at step 1,")
    expect(page.get_by_role("img", name="Steps a second")).to_be_visible()
    expect(page.locator(".heat")).to_have_text(["98", "98", "98 !", "0"])
    page.get_by_label("What the cells show").select_option("power")
    expect(page.locator(".heat")).to_have_text(["650", "650", "650 !", "70"])
    expect(page.get_by_text("attempt 1 started")).to_be_visible()

    lines = page.locator(".log div")
    expect(lines.nth(1)).to_have_text("100%")
    step = muster.json("show", run_id)["step"] + 15
    expect(page.locator(".log")).to_contain_text(f"step {step} ")
    page.keyboard.type("/ONERROR")
    expect(lines).to_have_text([MARKUP] * 2)
    assert page.locator("main img, main b").count() == 0

    page.get_by_role("button", name="Cancel run").press("Enter")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".state")).to_have_text("cancelled")
    assert muster.json("show", run_id)["state"] == "cancelled"
    page.goto(page.url.replace(run_id, "other"))
    expect(page.locator(".grid pre")).to_have_text(MARKUP)


def test_a_teams_page_signs_in_and_has_plans_cost_services_and_both_themes(muster, page):
    muster.run_job(run="true")
    service = {"kind": "service", "name": "web", "run": "python3 -m http.server -b 127.0.0.1 $PORT"}
    muster("apply", "-y", muster.write_job("service.yaml", where="local", health="/", **service))
    try:
        site = start_server(muster)
        page.goto(site.url)
        page.get_by_label("Token").fill(site.add_user("cy", "--role", "viewer"))
        page.keyboard.press("Enter")
        expect(page.locator("#user")).to_have_text("cy (viewer)")
        expect(page.locator("tbody tr")).to_have_count(2)
        page.keyboard.press("2")
        expect(page.locator("tbody tr")).to_have_text([re.compile("serviceweblocal")])
    finally:
        muster("destroy", "-y", "service/web")
    page.keyboard.press("3")
    expect(page.get_by_role("heading", name="$0.00 for 2 runs")).to_be_visible()

    page.keyboard.press("4")
    expect(page.locator("output")).to_contain_text(re.compile(r"^\$[\d,.]+ in "))
    assert page.locator(".dot").count() > 10
    page.get_by_label("Job file").fill("nodez: 2")
    page.get_by_role("button", name="Plan").click()
    expect(page.get_by_text("Line 1: unknown key `nodez`")).to_be_visible()

    body, light, dark = page.locator("body"), "rgb(246, 247, 249)", "rgb(17, 20, 24)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    expect(body).to_have_css("background-color", light)

    site.process.kill()
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
