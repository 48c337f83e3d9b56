from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ingest.drift.models import FormatDrift
from ingest.ledger.models import AgentSession, Project, Request
from ingest.records import Billing, Counted, SessionFacts
from ingest.sources.registry import SOURCES
from spendweb.accounts.models import Membership, Team
from spendweb.audit.models import Entry
from spendweb.reports.periods import Period
from tests.factories import JUNE, observation, person, record, sonnet_card
from tests.support.bills import cost_csv, imported
from tests.support.pages import rows_of, words

WEEK = "?period=week&on=2026-06-08"


@pytest.fixture(autouse=True)
def _lead(db, client):
    sonnet_card()
    client.force_login(person("lead@example.com", "lead"))


def table(reply, key):
    return next(table for table in reply.context["tables"] if table.kind.key == key)


def lines(reply, key):
    return [(line.label, line.figures.measured_usd) for line in table(reply, key).lines]


@pytest.mark.parametrize(("weeks_with_usage", "opens_on"), [((0, 1, 5), 1), ((0,), 0), ((5, 9), 5)])
def test_it_opens_on_the_last_full_week_or_else_the_latest_with_usage(client, weeks_with_usage, opens_on):
    now = timezone.now()
    record(person(), *(observation(occurred_at=now - timedelta(weeks=ago)) for ago in weeks_with_usage))
    reply = client.get("/")
    assert reply.context["scope"].period == Period.around((now - timedelta(weeks=opens_on)).date(), "week")
    assert ("Not over yet" in reply.text) == (opens_on == 0)


@pytest.mark.parametrize("path", ["/", "/me", "/sessions", "/requests"])
def test_without_usage_it_leads_to_connect(client, path):
    assert '<a class="button primary" href="/connect">' in client.get(path).text


def test_usage_without_a_price_never_shows_as_zero_dollars(client):
    record(person(), observation(model="unheard-of"), observation(counted=Counted.MISSING, input=0))
    page = words(client.get("/" + WEEK))
    assert "$0" not in page
    assert "100K tokens without a price" in page
    assert "1 request without token counts" in page


@pytest.mark.parametrize(
    ("later", "sentence"),
    [
        ({"model": "unheard-of"}, "The cost of 20.0M tokens is unknown"),
        ({"declared": Billing.UNKNOWN}, "The cost of 20.0M tokens is unknown"),
        ({"declared": Billing.SUBSCRIPTION}, "A subscription covered 20.0M tokens"),
    ],
)
def test_usage_that_lost_its_price_is_no_saving(client, later, sentence):
    earlier = observation(input=10_000_000, occurred_at=JUNE - timedelta(weeks=1))
    record(person(), earlier, observation(input=20_000_000, **later))
    for page in (words(client.get(f"/{WEEK}&show={shown}")) for shown in ("", "measured")):
        assert f"Usage doubled, from 10.0M to 20.0M tokens. {sentence}" in page
        assert "Was $30.00" in page
        assert not any(text in page for text in ("↓", "$0.00", "−$"))


def test_a_period_that_has_not_begun_is_compared_with_nothing(client):
    record(person(), observation(occurred_at=timezone.now()))
    page = words(client.get(f"/?on={timezone.localdate() + timedelta(weeks=1)}"))
    assert ("This period has not begun" in page, "$0" in page, "↓" in page) == (True, False, False)


def test_a_row_with_nothing_priced_has_no_dollars_in_a_csv(client):
    record(person(), observation(project="shop"), observation(project="lab", model="unheard-of", session="s"))
    reply = client.get(f"/review.csv{WEEK}&table=projects")
    assert "spend-project-2026-06-08-to-2026-06-14.csv" in reply["Content-Disposition"]
    cells = {row["project"]: (row["measured_usd"], row["estimated_usd"]) for row in rows_of(reply)}
    assert cells == {"shop": ("0.3", "0"), "lab": ("", "")}
    assert [row["measured_usd"] for row in rows_of(client.get(f"/sessions{WEEK}&format=csv"))] == ["0.3", ""]


def test_the_four_cost_types_are_explained_in_a_visible_line(client):
    record(person(), observation())
    assert "Unpriced: tokens whose cost is unknown." in words(client.get("/" + WEEK))


def test_a_partial_bar_opens_its_own_figure_and_the_csv_has_the_charts_split(client):
    record(person(), observation(project="shop"), observation(project="shop", occurred_at=JUNE - timedelta(days=2)))
    reply = client.get("/?from=2026-06-12&to=2026-12-01")
    chart = reply.context["chart"]
    assert chart.series[0].notes[0] == "$0.30 (12–14 Jun 2026 only)"
    assert client.get("/" + chart.links[0]).context["totals"].measured_usd == Decimal("0.3")
    assert chart.links[-1].startswith("?from=2026-11-30&to=2026-12-01")
    (row,) = rows_of(client.get(reply.context["links"]["csv"]))
    assert (row["week"], row["project"], row["measured_usd"]) == ("2026-06-08", "shop", "0.3")


def test_a_tag_or_a_branch_splits_the_chart_and_filters_every_page(client):
    north = observation(tags=(("customer", "north"),), branch="fix", session="s")
    record(person(), north, observation(input=200_000))
    assert {title for title, _, _ in client.get("/" + WEEK).context["other_stacks"]} >= {"Branch", "Tag customer"}
    for name, value in (("tag:customer", "north"), ("branch", "fix")):
        reply = client.get(f"/{WEEK}&stack={name}")
        assert lines(reply, name) == [("Not given", Decimal("0.6")), (value, Decimal("0.3"))]
        assert [row[name] for row in rows_of(client.get(table(reply, name).csv_url))] == ["", value]
        for line in table(reply, name).lines:
            assert client.get("/" + line.filter_url).context["totals"] == line.figures
            assert client.get(line.evidence_url).context["totals"] == line.figures
    (row,) = rows_of(client.get(f"/requests{WEEK}&tag:customer=north&format=csv"))
    assert row["tags"] == '{"customer": "north"}'


def test_the_top_menu_keeps_the_period_and_the_filters(client):
    record(person(), observation())
    page = client.get("/?period=month&on=2026-06-01&agent=claude-code").text
    assert 'href="/sessions?period=month&amp;on=2026-06-01&amp;agent=claude-code"' in page.split("</header>")[0]


def test_held_requests_and_format_changes_are_under_coverage(client):
    now, version = timezone.now(), SOURCES["codex"].version
    record(person(), observation(), observation(input=10**9))
    drift = FormatDrift(agent="codex", kind="count_field", name="new_tokens", source_version=version)
    drift.first_seen_at = drift.last_seen_at = now
    drift.save()
    review, details = (words(client.get(path + WEEK)) for path in ("/", "/coverage"))
    assert "1 change in an agent’s log format" in review
    assert drift.problem in details
    assert all("1 request held as too large" in page for page in (review, details))


def test_a_click_filters_every_table_and_stays_through_time(client):
    record(person("ann@example.com"), observation(project="shop"), observation(project="docs"), observation())
    record(person("bob@example.com"), observation(project="docs", input=1_000_000))
    links = {line.label: line.filter_url for line in table(client.get("/" + WEEK), "projects").lines}
    for name in ("shop", "Unassigned"):
        reply = client.get("/" + links[name])
        assert lines(reply, "people") == [("ann@example.com", Decimal("0.3"))]
    earlier = client.get("/" + reply.context["scope"].controls["previous"]).context["scope"]
    assert (earlier.period.first, earlier.filters) == (date(2026, 6, 1), {"project": [None]})


def test_long_tables_page_and_sort_and_their_rows_add_up(client):
    record(person(), *(observation(project=f"p{number:02}", input=number * 100_000) for number in range(1, 26)))
    pages = [client.get(f"/{WEEK}&projects_page={number}") for number in (1, 2, 3)]
    amounts = [usd for page in pages for _, usd in lines(page, "projects")]
    assert amounts == [number * Decimal("0.3") for number in range(25, 0, -1)]
    assert table(pages[1], "projects").totals.measured_usd == Decimal("97.5")
    by_name = client.get("/" + table(pages[0], "projects").heads[0]["url"])
    assert lines(by_name, "projects")[0][0] == "p01"
    assert len(client.get(table(by_name, "projects").csv_url).getvalue().splitlines()) == 26
    assert Entry.objects.filter(area="exports", actor="lead@example.com").count() == 1


def test_bots_are_apart_from_people(client):
    record(person("ann@example.com", name="Ann"), observation())
    record(person("ci@example.com", is_bot=True), observation(input=1_000_000))
    reply = client.get("/" + WEEK)
    assert table(reply, "people").leaves_out_bots and not table(reply, "bots").leaves_out_bots
    assert (lines(reply, "people"), lines(reply, "bots")) == ([("Ann", Decimal("0.3"))], [("ci@example.com", 3)])


def test_a_transfer_leaves_the_past_with_the_old_team(client):
    old, new = Team.objects.create(name="Old"), Team.objects.create(name="New")
    Membership.objects.create(user=person(), team=old, first_day=date(2026, 6, 9), last_day=date(2026, 6, 11))
    Membership.objects.create(user=person(), team=new, first_day=date(2026, 6, 12))
    record(person(), *(observation(occurred_at=JUNE - timedelta(days=ago)) for ago in range(5)))
    for team, requests in ((old.pk, 3), (new.pk, 1), ("(none)", 1)):
        assert client.get(f"/{WEEK}&team={team}").context["totals"].requests == requests
        assert len(client.get(f"/requests{WEEK}&team={team}").context["rows"]) == requests


def test_a_host_is_dropped_from_a_projects_label_unless_it_is_needed(client):
    names = ["one.example.com/shop/api", "two.example.com/shop/api", "one.example.com/shop/web"]
    record(person(), *(observation(project=name) for name in names))
    assert {label for label, _ in lines(client.get("/" + WEEK), "projects")} == {*names[:2], "shop/web"}


def test_a_project_has_one_name_on_every_page_and_its_own_is_stacked_by_model(client):
    name = "git.example.com/shop/web"
    facts = SessionFacts(observation().agent, "s", project=name)
    record(person(), observation(project=name, session="s"), sessions=[facts])
    own = f"/projects/{Project.objects.get().pk}{WEEK}"
    for path in (own, f"/sessions{WEEK}", f"/sessions/{AgentSession.objects.get().pk}"):
        assert ">shop/web<" in client.get(path).text
    assert client.get(own).context["stack"] == "Model"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from=2026-02-30&to=2026-03-01", "not a date"),
        ("from=2026-06-02&to=2026-06-01", "before it starts"),
        ("to=2026-06-01", "needs a first day"),
        ("on=9999-12-31", "Dates must lie between"),
        ("period=decade", "week, month, quarter"),
        ("project=shop", "There is no project “shop”"),
        ("team=" + "9" * 40, "There is no team"),
        ("model=a%00b", "NUL"),
        ("tag:a b=x", "cannot be a tag’s key"),
        ("column=free", "measured, estimated"),
    ],
)
def test_a_bad_date_range_or_filter_gets_a_message(client, query, message):
    for path in ("/", "/me", "/sessions", "/requests", "/review.csv", "/coverage"):
        reply = client.get(f"{path}?{query}")
        assert (reply.status_code, message in reply.text) == (400, True), path


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/?from=2000-01-01&to=2099-12-31", 200),
        ("/?period=month&on=2000-01-01", 200),
        ("/?period=quarter&on=2099-12-31", 200),
        ("/?from=2026-01-01&to=2026-12-31&show=unpriced&stack=user&projects_page=-4", 200),
        ("/?projects_sort=cost", 400),
        ("/?show=%00", 400),
        ("/sessions?page=99999", 200),
        ("/requests?page=0", 400),
        ("/models/%00", 404),
        ("/projects/999999", 404),
        ("/sessions/" + "9" * 40, 404),
    ],
)
def test_the_edges_of_the_calendar_and_odd_options_never_fail(client, address, status):
    record(person(), observation(project="shop"))
    assert client.get(address).status_code == status


def test_odd_names_stay_text_in_pages_and_csv(client):
    name = "=1+1</script><img src=x>\n/../%"
    record(
        person(name=name), observation(project=name, model=name, agent=name, branch=name, session=name, subagent=name)
    )
    review = client.get(f"/{WEEK}")
    (model,) = table(review, "models").lines
    paths = (model.page_url, f"/sessions/{AgentSession.objects.get().pk}", f"/requests/{Request.objects.get().pk}")
    for reply in (review, *map(client.get, (*paths, f"/sessions{WEEK}", f"/requests{WEEK}", "/coverage"))):
        assert reply.status_code == 200
        assert "&lt;img src=x&gt;" in reply.text
        assert "<img src=x" not in reply.text
    for path in (f"/review.csv{WEEK}&table=projects", f"/sessions{WEEK}&format=csv", f"/requests{WEEK}&format=csv"):
        text = client.get(path).getvalue().decode()
        assert 0 < text.count("=1+1") == text.count("'=1+1")


def test_the_number_of_queries_does_not_grow_with_the_rows(client):
    def add(numbers):
        for number in numbers:
            user = person(f"p{number}@example.com")
            Membership.objects.create(
                user=user, team=Team.objects.create(name=f"t{number}"), first_day=date(2026, 1, 1)
            )
            for at in (JUNE, JUNE - timedelta(weeks=1)):
                record(
                    user, observation(project=f"p{number}", session=f"s{number}", agent=f"a{number}", occurred_at=at)
                )
            record(person("p0@example.com"), observation(project="p0", session="s0", agent="a0", subagent=f"x{number}"))

    def counts():
        project, session = Project.objects.get(name="p0"), AgentSession.objects.get(key="s0")
        found = []
        for path in (
            "/",
            f"/projects/{project.pk}",
            f"/people/{session.user_id}",
            "/sessions",
            "/requests",
            "/coverage",
            f"/sessions/{session.pk}",
        ):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path + WEEK).status_code == 200
            found.append(len(queries))
        return found

    add(range(2))
    counts()  # Fills the caches.
    few = counts()
    add(range(2, 14))
    assert counts() == few


def test_a_month_with_a_bill_says_how_close_it_is_unless_it_is_filtered(client):
    record(person(), observation(input=10_000_000, occurred_at=JUNE.replace(day=1)))
    imported(cost_csv((1, "30.09")))
    month = "/?period=month&on=2026-06-01"
    assert "Checked against the bill: within 0.3%" in words(client.get(month))
    assert "Checked against" not in client.get(f"{month}&agent=claude-code").text
