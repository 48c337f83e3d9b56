import pytest

from tests.factories import bearer, person, sonnet_card
from tests.support.bills import cost_csv, spend


@pytest.fixture
def call(db, client):
    sonnet_card()
    headers = bearer(person("admin@example.com", "admin"))

    def call(method, path, body=None):
        send = getattr(client, method)
        return send(f"/api/v1/{path}", *([body, "application/json"] if body else []), headers=headers)

    return call


def test_a_bill_is_imported_reconciled_and_removed(call):
    spend(3, 1)
    call("post", "bills", cost_csv((1, "1.00")))
    reply = call("post", "bills", cost_csv((1, "3.50")))
    assert (reply.status_code, reply.json()["days"], reply.json()["replaced"]) == (
        201,
        {"2026-06-01": "3.5"},
        {"2026-06-01": "1"},
    )
    found = call("get", "reconciliation?month=2026-06&provider=Anthropic").json()
    assert (found["billed_usd"], found["measured_usd"], found["differences"]["unexplained"]) == ("3.5", "3", "0.5")
    assert call("delete", f"bills/{reply.json()['id']}").status_code == 204
    assert len(call("get", "bills").json()) == 1


def test_a_month_is_allocated_and_closed(call):
    spend(3)
    rule = call(
        "post", "allocations", {"cost_centre": "Platform", "user": "ann@example.com", "from": "2026-06-01"}
    ).json()
    assert call("get", "allocations").json() == [rule]
    assert call("post", "statements", {"month": "2026-06"}).json()["closed"] is True
    call("delete", f"allocations/{rule['id']}")
    june, july = (call("get", f"statements/2026-0{number}").json() for number in (6, 7))
    assert [(row["cost_centre"], row["total_usd"]) for row in june["rows"]] == [("Platform", "3.00")]
    assert [(each["cost_centre"], each["usd"]) for each in july["adjustments"]] == [
        ("Platform", "-3.00"),
        ("Unallocated", "3.00"),
    ]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("post", "bills", b"nonsense", 400, "not a bill"),
        ("post", "bills?acount=x", cost_csv((1, "1.00")), 400, "acount"),
        ("get", "reconciliation?month=2026-06&provider=openai", None, 404, "no bill from OpenAI"),
        ("get", "statements/june", None, 400, "2026-06"),
        ("get", "statements/2026-06?format=pdf", None, 400, "format"),
        ("post", "statements", {"month": "2098-01"}, 400, "not ended"),
        ("post", "allocations", {"cost_centre": "A"}, 400, "exactly one"),
        ("post", "allocations", {"cost_centre": "A", "team": "Nobody"}, 400, "no team"),
        ("post", "allocations", {"cost_centre": "A", "user": "admin@example.com", "from": "0001-01-01"}, 400, "1970"),
    ],
)
def test_bad_input_gets_its_cause(call, method, path, body, status, cause):
    reply = call(method, path, body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)
