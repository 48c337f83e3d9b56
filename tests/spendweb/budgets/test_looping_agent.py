from datetime import UTC, datetime

from tests.support.live import wait_for
from tests.support.receivers import http_receiver
from tests.support.usage import usage_record

AGENT = "looper@example.com"


def test_a_looping_agent_alerts_once_through_a_channel_that_is_down_at_first_and_is_then_stopped(live, page):
    token = live.push_token(AGENT)
    limit = {"name": "Loop", "meter": "usd", "limit": "100", "period": "last_hour", "enforce": True, "thresholds": []}
    live.call("POST", "/api/v1/budgets", json=limit | {"user": AGENT})

    def ours(calls):
        return [call.json for call in calls if call.json["data"].get("user") == AGENT]

    def turn(number):
        """Each turn sends the whole history again, so turn n costs n times $3."""
        at = datetime.now(UTC).isoformat()
        records = [usage_record(f"{number}-{n}", at=at, session="loop") for n in range(10 * number)]
        live.call("POST", "/api/v1/usage", token, json={"records": records})
        live.spend(token)
        return live.call("GET", "/api/v1/budgets/check", token, params={"session": "loop"})

    with http_receiver() as receiver:
        receiver.status = 503
        live.sign_in(page)
        page.goto("/settings/channels/new/webhook")
        page.get_by_label("Name", exact=True).fill("Loop receiver")
        page.get_by_label("URL").fill(f"http://{receiver.address}/s3cr3t-path")
        page.get_by_role("button", name="Save").click()
        assert page.locator("pre").inner_text().startswith("whsec_")

        assert all(turn(number)["allowed"] for number in range(1, 7))  # $63, past the runaway amount of $50.
        wait_for(lambda: ours(receiver.refused), "the first attempt")
        receiver.status = 200
        assert turn(7)["allowed"]
        answer = turn(8)
        stopped_at = datetime.now(UTC)
        assert not answer["allowed"]
        assert "$108.00 of $100.00 in the last hour" in answer["reason"]
        (alert,) = wait_for(lambda: ours(receiver.accepted), "the second attempt")

        with live.connect() as database:
            looked_since = "SELECT ran_at > %s FROM budgets_alertschedule WHERE name = 'runaways'"
            wait_for(lambda: database.execute(looked_since, [stopped_at]).fetchone()[0], "a look at the last turn")
            stored = database.execute("SELECT id::text FROM budgets_alert WHERE facts->>'user' = %s", [AGENT])
            assert stored.fetchall() == [(alert["data"]["id"],)]
        assert ours(receiver.accepted) == [alert]

    assert alert["type"] == "runaway"
    assert page.goto(alert["data"]["url"]).ok
    assert "s3cr3t-path" not in live.log.read_text()
    page.goto("/settings/channels")
    page.get_by_role("link", name="Loop receiver").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("The channel is deleted.").wait_for()
