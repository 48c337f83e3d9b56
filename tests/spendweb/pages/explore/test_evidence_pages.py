from datetime import timedelta
from decimal import Decimal

import pytest

from ingest.ledger.models import AgentSession, Project, Request
from ingest.records import Billing, Channel, Counted, Mark, MarkKind, SessionFacts
from pricing.book.models import Discount
from pricing.book.revisions import revising
from tests.factories import JUNE, observation, person, record, sonnet_card
from tests.support.pages import words


@pytest.fixture(autouse=True)
def _ann(db, client):
    sonnet_card()
    client.force_login(person())


def turn(minute, **fields):
    return observation(**{"session": "s", "occurred_at": JUNE + timedelta(minutes=minute)} | fields)


def request_text(client, *observations):
    record(person(), *observations)
    return words(client.get(f"/requests/{Request.objects.get().pk}"))


def test_sessions_are_listed_by_cost_with_a_row_for_requests_outside_any(client):
    record(person(), turn(0, session="cheap"), turn(0, session="dear", input=900_000), observation(input=200_000))
    reply = client.get("/sessions")
    assert [session and session.key for session, _, _ in reply.context["lines"]] == ["dear", None, "cheap"]
    assert [row.input for row in client.get(reply.context["sessionless_url"]).context["rows"]] == [200_000]


def test_a_session_shows_context_and_cost_by_turn_with_sub_agents_and_compactions(client):
    record(
        person(),
        turn(0),
        turn(1, input=0, cache_read=300_000),
        turn(2, input=50_000, subagent="explore"),
        turn(4, input=50_000, counted=Counted.PARTIAL),
        marks=[Mark("claude-code", "s", MarkKind.COMPACTION, JUNE + timedelta(minutes=3))],
        sessions=[SessionFacts("claude-code", "fork", forked_from="s")],
    )
    page = client.get(f"/sessions/{AgentSession.objects.get(key='s').pk}").context
    context = {series.name: (series.x, series.y) for series in page["charts"][0].series}
    assert context == {"Main agent": ([1, 2, 4], [100_000, 300_000, 50_000]), "Sub-agents": ([3], [50_000])}
    assert page["charts"][0].marks == [("Compaction", 3.5)]
    running = {series.name: [float(usd) for usd in series.y] for series in page["charts"][1].series}
    assert running == {"Measured": [0.3, 0.39, 0.54, 0.54], "Estimated": [0, 0, 0, 0.15]}
    assert page["cache_share"] == 0.6
    assert [row.labels["subagent"] for row in page["subagents"]] == ["", "explore"]
    assert [(relation, other.key) for relation, other in page["relatives"]] == [("Fork", "fork")]


def test_a_sessions_page_shows_its_rows_figures_and_project(client):
    earlier = turn(-60 * 24 * 7, project="docs", input=2_000_000)
    record(person(), earlier, turn(0, project="shop", input=1_000_000), turn(1, project="docs"))
    listing = client.get(f"/sessions?on=2026-06-08&project={Project.objects.get(name='shop').pk}")
    ((session, projects, figures),) = listing.context["lines"]
    assert (projects, figures.measured_usd) == (["shop"], 3)
    link = f"/sessions/{session.pk}{listing.context['scope'].carried}"
    assert link.replace("&", "&amp;") in listing.text
    page = client.get(link)
    assert (page.context["totals"], len(page.context["rows"])) == (figures, 1)
    assert "only the part of the session in 8–14 Jun 2026 that matches the filters (1 of 3 requests)" in words(page)
    assert client.get(f"/sessions/{session.pk}").context["totals"].measured_usd == Decimal("9.3")


def test_a_long_sessions_charts_are_thinned_and_keep_its_peak_and_its_total(client, monkeypatch):
    monkeypatch.setattr("spendweb.reports.evidence.MOST_POINTS", 4)
    record(person(), *(turn(minute, input=900_000 if minute == 4 else 100_000) for minute in range(10)))
    context, running = client.get(f"/sessions/{AgentSession.objects.get().pk}").context["charts"]
    assert (context.series[0].x, context.series[0].y) == ([3, 6, 9, 10], [100_000, 900_000, 100_000, 100_000])
    assert running.series[0].y[-1] == Decimal("5.4")


def test_a_request_without_dollars_names_its_cost_type_in_the_column_that_phones_show(client):
    record(person(), turn(0, declared=Billing.SUBSCRIPTION), turn(1, model="unheard-of"))
    page = client.get("/requests").text
    assert all(f'<td class="num muted">{name}</td>' in page for name in ("Subscription", "Unpriced"))


def test_a_subscription_session_accumulates_tokens_and_no_dollars(client):
    record(person(), turn(0, declared=Billing.SUBSCRIPTION), turn(1, declared=Billing.SUBSCRIPTION))
    chart = client.get(f"/sessions/{AgentSession.objects.get().pk}").context["charts"][1]
    assert (chart.unit, chart.series[0].y) == ("tokens", [100_000, 200_000])


def test_a_request_shows_its_working_its_channels_and_the_clients_figure(client):
    with revising():
        Discount.objects.create(provider="anthropic", percent=10, valid_from=JUNE.replace(month=1))
    same = {"keys": ("response:one",), "cache_read": 1_000_000, "output": 2_000}
    text = request_text(
        client, observation(**same), observation(**same, channel=Channel.OTLP_LOG, client_usd=Decimal("0.7"))
    )
    for expected in (
        "Measured $0.57",
        "Input, not cached 100,000 $3.00 $0.30",
        "Cache read 1,000,000 $0.30 $0.30",
        "Output 2,000 $15.00 $0.03",
        "At list prices $0.63 After a discount of 10% $0.567",
        "from 12 Jun 2025",
        "Transcript Final",
        "Telemetry log Final",
        "own figure, $0.70, is only a cross-check",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"counted": Counted.PARTIAL}, "Estimated ~$0.30 The output count is only a lower bound"),
        ({"declared": Billing.SUBSCRIPTION}, "At list prices, not charged $0.30"),
        ({"declared": Billing.UNKNOWN}, "About $0.30 if pay per use. Tell us how this is paid for"),
        ({"model": "unheard-of"}, "Unpriced 100,000 tokens The model has no price"),
        ({"counted": Counted.MISSING, "input": 0}, "Unpriced — The source gave no token counts"),
        (
            {"client_usd": Decimal("0.25"), "client_usd_is_exact": True},
            "Measured $0.25 It is paid for per use, and the provider",
        ),
    ],
)
def test_a_request_says_why_it_is_in_its_column(client, fields, expected):
    assert expected in request_text(client, observation(**fields))


def test_the_cache_share_is_unknown_where_the_source_does_not_split_it_out(client):
    record(person(), turn(0, counted=Counted.NO_CACHE_SPLIT))
    assert "<b>—</b> of the prompt" in client.get(f"/sessions/{AgentSession.objects.get().pk}").text
