from playwright.sync_api import expect

EMAIL = "settler@example.com"


def test_usage_of_unknown_billing_ends_in_a_number(live, page):
    record = {
        "id": "first",
        "at": "2026-06-12T12:00:00Z",
        "provider": "anthropic",
        "model": "claude-sonnet-4-6",
        "counted_by": "provider",
        "tokens": {"input": 1_000_000},
    }
    token = live.push_token(EMAIL, billing=None)
    live.call("POST", "/api/v1/usage", token, json={"records": [record]})
    assert live.spend(token)["totals"]["unpriced"]["tokens"] == 1_000_000
    live.sign_in(page, EMAIL)
    page.goto(f"{live.url}/me")
    page.locator('.tile a[href="/billing/settle"]').click()
    page.get_by_role("button", name="Pay per use").click()
    page.wait_for_url("**/me", timeout=120_000)
    expect(page.locator(".tile").first).to_contain_text("$3.00")
