from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from smtplib import SMTPRecipientsRefused

import pytest
from django.core.mail.backends.smtp import EmailBackend
from django.db import connection

from spendweb.accounts import organisation
from spendweb.reports.models import WeeklyMail
from spendweb.reports.weekly_email import send_due, set_wanted
from tests.factories import JUNE, observation, person, record, sonnet_card
from tests.support.live import free_port
from tests.support.receivers import smtp_receiver

pytestmark = pytest.mark.django_db

MONDAY = datetime(2026, 6, 15, 8, tzinfo=UTC)


@pytest.fixture
def inbox(settings):
    with smtp_receiver() as (port, messages):
        settings.MAIL_ENABLED, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
        yield messages


@pytest.fixture
def lead():
    sonnet_card()
    record(person("ann@example.com"), observation(project="<b>shop</b>"))
    record(person("bob@example.com"), observation(project="secret", input=1_000_000))
    return person("lead@example.com", "lead", wants_weekly_mail=True)


def test_it_goes_once_from_monday_morning_in_the_organisations_zone_to_those_who_asked(inbox, lead):
    organisation.update({"time_zone": "America/New_York"}, now=JUNE, actor=None)
    person("left@example.com", "lead", wants_weekly_mail=True, is_active=False)
    send_due(MONDAY + timedelta(hours=3, minutes=59))
    assert inbox == []
    for hours in (4, 5, 30, 100):
        send_due(MONDAY + timedelta(hours=hours))
    assert [(mail["To"], mail["Subject"].strip()) for mail in inbox] == [
        ("lead@example.com", "Agent spend, 8–14 Jun 2026: $3.30 measured")
    ]


@pytest.mark.django_db(transaction=True)
def test_racing_workers_send_it_once(inbox, lead):
    def work(_):
        send_due(MONDAY)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(inbox) == 1


def test_it_survives_a_mail_server_that_is_down_at_first(inbox, lead, settings):
    port, settings.EMAIL_PORT = settings.EMAIL_PORT, free_port()
    send_due(MONDAY)
    assert inbox == []
    settings.EMAIL_PORT = port
    send_due(MONDAY + timedelta(minutes=5))
    assert len(inbox) == 1


@pytest.mark.parametrize(("code", "tries"), [(550, 1), (450, 2)])
def test_an_address_that_the_server_refuses_is_not_marked_sent(inbox, lead, client, monkeypatch, code, tries):
    ann, refusals, send = person("ann@example.com"), [], EmailBackend.send_messages
    set_wanted(ann, True)

    def refuse_ann(backend, messages):
        if messages[0].to == [ann.email]:
            refusals.append(code)
            raise SMTPRecipientsRefused({ann.email: (code, b"No")})
        return send(backend, messages)

    monkeypatch.setattr(EmailBackend, "send_messages", refuse_ann)
    send_due(MONDAY)
    send_due(MONDAY + timedelta(minutes=5))
    assert ([mail["To"] for mail in inbox], len(refusals)) == (["lead@example.com"], tries)
    assert WeeklyMail.objects.get(user=ann).sent_at is None
    client.force_login(ann)
    assert "The mail server refused your email" in client.get("/weekly-mail").text


def test_usage_with_no_price_is_not_reported_as_a_saving(inbox):
    sonnet_card()
    earlier = observation(input=10_000_000, occurred_at=JUNE - timedelta(weeks=1))
    record(person(wants_weekly_mail=True), earlier, observation(input=20_000_000, model="unheard-of"))
    send_due(MONDAY)
    text = inbox[0].get_body(["plain"]).get_content()
    assert "Usage doubled, from 10.0M to 20.0M tokens. The cost of 20.0M tokens is unknown" in text
    assert not any(wrong in text for wrong in ("↓", "$0.00", "−$"))


def test_a_member_gets_only_their_own_figures_and_names_stay_text(inbox, lead, client):
    client.force_login(person("ann@example.com"))
    client.post("/weekly-mail", {"wanted": "yes"})
    send_due(MONDAY)
    (mail,) = [mail for mail in inbox if mail["To"] == "ann@example.com"]
    text, html = (mail.get_body([kind]).get_content() for kind in ("plain", "html"))
    assert "<b>shop</b>: $0.30 measured" in text
    assert "&lt;b&gt;shop&lt;/b&gt;" in html
    assert "secret" not in text + html


def test_it_holds_no_figures_of_too_few_hidden_people(inbox, lead):
    organisation.update({"people_visible": False}, now=JUNE, actor=None)
    send_due(MONDAY)
    text = inbox[0].get_body(["plain"]).get_content()
    assert "fewer than 5" in text
    assert "$" not in text + inbox[0]["Subject"]
