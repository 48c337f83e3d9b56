from playwright.sync_api import expect

PATIENCE_MS = 60_000
DASHBOARD = "/?from=2025-02-01&to=2025-02-28&model=quill-7"


def test_an_unknown_model_goes_from_the_queue_through_the_preview_to_a_corrected_dashboard(live, page):
    tokens = {"input": 4_000_000, "output": 500_000}
    usage = {"at": "2025-02-10T12:00:00Z", "provider": "quillco", "model": "quill-7", "counted_by": "provider"}
    records = [usage | {"id": str(number), "tokens": tokens} for number in range(3)]
    live.call("POST", "/api/v1/usage", live.push_token("quill@example.com"), json={"records": records})
    live.spend()
    live.sign_in(page)
    page.goto(DASHBOARD)
    expect(page.locator("main")).to_contain_text("13.5M")
    expect(page.locator("main")).not_to_contain_text("$36.00")

    page.goto("/prices/unpriced")
    page.get_by_role("row", name="quill-7").get_by_role("link", name="Add a price").click()
    page.get_by_label("Input", exact=True).fill("2")
    page.get_by_label("Output", exact=True).fill("8")
    page.get_by_role("button", name="Preview", exact=True).click()
    # 3 × (4 × $2 + 0.5 × $8)
    expect(page.get_by_role("row", name="Measured")).to_contain_text("$36.00")
    page.get_by_role("button", name="Save and reprice").click()
    expect(page.get_by_role("heading", name="quill-7")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0, timeout=PATIENCE_MS)

    page.goto(DASHBOARD)
    expect(page.locator("main")).to_contain_text("$36.00")
    page.goto("/prices/unpriced")
    expect(page.get_by_role("row", name="quill-7")).to_have_count(0)
