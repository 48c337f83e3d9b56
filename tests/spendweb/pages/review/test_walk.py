"""Chromium against a real server, from the review down to one request."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PROJECT = '<a href="/x">walk</a>'  # Plotly would draw this as a link.


def usage(number, day):
    return {
        "id": f"walk-{number}",
        "at": f"2026-04-{day:02}T10:{number:02}:00Z",
        "provider": "anthropic",
        "model": "claude-sonnet-4-6",
        "counted_by": "provider",
        "tokens": {"input": 100_000},
        "project": PROJECT,
        "session": f"walk-{day}",
        "agent": "walker",
    }


def faults(page):
    """What axe ranks serious or above, in light on a desk and in dark on a phone."""
    found = []
    for scheme, width in (("dark", 375), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        violations = Axe().run(page).response["violations"]
        found += [
            (each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in ("serious", "critical")
        ]
    return found


def test_a_lead_walks_from_the_review_to_a_request(live, page):
    records = [usage(number, day) for number, day in enumerate((7, 14, 14, 14))]
    live.call("POST", "/api/v1/usage", live.push_token("walker@example.com"), json={"records": records})
    live.spend()
    live.token("walk-lead@example.com", "lead")
    live.sign_in(page, "walk-lead@example.com")
    elsewhere = []
    page.on("request", lambda request: request.url.startswith(live.url) or elsewhere.append(request.url))

    page.goto("/?period=week&on=2026-04-06")
    page.get_by_label("Next period").click()
    page.locator("#agents").get_by_role("link", name="walker", exact=True).click()
    expect(page.locator(".tile").first).to_contain_text("↑ 200% from $0.30")
    expect(page.get_by_role("row", name="Volume")).to_contain_text("+$0.60")
    expect(page.locator(".legendtext")).to_have_text(PROJECT)
    page.get_by_text("Show the numbers").press("Enter")
    expect(page.locator(".chart").get_by_role("row", name="2026-04-14")).to_contain_text("$0.90")
    assert faults(page) == []

    page.get_by_label(f"Open the page of {PROJECT}").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(PROJECT)
    page.get_by_role("link", name="See the agent sessions").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert faults(page) == []

    page.locator("tbody a").first.click()
    expect(page.locator(".chart-plot .scatterlayer .trace").nth(1)).to_be_attached()
    assert faults(page) == []

    page.locator("#requests tbody a").first.click()
    expect(page.get_by_role("row", name="Input, not cached")).to_have_text("Input, not cached 100,000 $3.00 $0.30")
    assert faults(page) == []
    assert elsewhere == []
