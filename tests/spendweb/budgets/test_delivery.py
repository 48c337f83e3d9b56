import base64
import hashlib
import hmac
import io
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from datetime import timedelta

import pytest
import requests
from django.core.exceptions import ValidationError
from django.db import connection

from spendweb.budgets.alerts.delivery import MOST_ATTEMPTS, deliver_due, delivery_health, try_again
from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.channels import transports
from spendweb.budgets.models import Alert, AlertKind, Channel, Delivery
from tests.factories import person
from tests.support.budgeting import DAY, NOW, budget, channel, organise, spend
from tests.support.live import free_port
from tests.support.receivers import http_receiver, smtp_receiver

pytestmark = pytest.mark.django_db
HOSTILE = "<!channel> @here <at>Bob</at> *b* _i_ `c` [x](https://example.com) :tada:\r\nBcc: eve@example.com"


@pytest.fixture
def server():
    with http_receiver() as receiver:
        yield receiver


@pytest.fixture
def inbox(settings):
    with smtp_receiver() as (port, messages):
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.MAIL_ENABLED, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", port
        yield messages


def alert(**fields):
    spend(person(), 10)
    budget(10, **fields)
    evaluate(NOW)


def deliver(seconds_later=0):
    deliver_due(lambda: NOW + timedelta(seconds=seconds_later))


def test_a_webhook_is_signed_over_its_id_time_and_body(server):
    secret = channel("webhook", f"http://{server.address}/hook").signing_secret
    alert()
    deliver()
    (call,) = server.accepted
    signed = b".".join([call.headers["webhook-id"].encode(), b"1781698020", call.body])
    digest = hmac.new(base64.b64decode(secret[len("whsec_") :]), signed, hashlib.sha256).digest()
    assert call.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    assert call.headers["webhook-timestamp"] == "1781698020"
    assert (call.json["type"], call.json["data"]["used"], call.json["data"]["threshold"]) == ("threshold", "10", 100)


def test_a_channel_that_is_down_is_retried_ever_more_slowly_and_holds_up_no_other(server, inbox):
    channel("webhook", f"http://{server.address}/hook")
    channel(name="Mail")
    alert()
    server.status, attempts = 503, []
    for second in (0, 4, 5, 14, 15, 34):
        deliver(second)
        attempts.append(len(server.refused))
    assert attempts == [1, 1, 2, 2, 3, 3]
    assert len(inbox) == 1
    assert Delivery.objects.get(state="waiting").problem == "The server answered 503."
    assert astuple(delivery_health(NOW)) == (1, ["Alerts"])
    server.status = 200
    deliver(35)
    deliver(9999)
    assert [call.headers["webhook-id"] for call in (*server.refused, *server.accepted)] == [
        str(Alert.objects.get().pk)
    ] * 4
    assert set(Delivery.objects.values_list("state", "problem")) == {("sent", "")}
    assert delivery_health(NOW).undelivered == 0


def test_a_delivery_that_was_given_up_can_be_sent_again(server):
    channel("webhook", f"http://{server.address}/hook")
    alert()
    Delivery.objects.update(attempts=MOST_ATTEMPTS - 1)
    server.status = 404
    deliver()
    server.status = 200
    deliver(DAY.total_seconds())
    assert (Delivery.objects.get().state, server.accepted) == ("failed", [])
    try_again(Delivery.objects.get(), NOW)
    deliver()
    assert len(server.accepted) == 1


def test_a_worker_that_dies_while_sending_loses_nothing(server, monkeypatch):
    def die(*_):
        raise SystemExit

    channel("webhook", f"http://{server.address}/hook")
    alert()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(transports, "send", die)
        deliver()
    deliver()
    assert len(server.accepted) == 1


@pytest.mark.django_db(transaction=True)
def test_racing_workers_send_each_alert_once(server):
    channel("webhook", f"http://{server.address}/hook")
    for _ in range(5):
        budget(10)
    alert()

    def work(_):
        deliver()
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(call.json["data"]["id"] for call in server.accepted) == sorted(str(a.pk) for a in Alert.objects.all())
    assert len(server.accepted) == 6


@pytest.mark.parametrize("destination", ["http://{}/hook", "json://{}/hook", "json://{}/hook?redirect=yes"])
def test_redirects_are_not_followed(server, destination):
    channel("webhook" if destination.startswith("http") else "apprise", destination.format(server.address))
    alert()
    server.status = 307
    deliver()
    assert [call.path for call in server.refused] == ["/hook"]
    assert "Redirects are not followed" in Delivery.objects.get().problem


@pytest.mark.parametrize(("kind", "scheme"), [("webhook", "http"), ("apprise", "json")])
def test_a_destination_reaches_no_log_and_no_problem(server, caplog, monkeypatch, kind, scheme):
    # Not caplog's own handler, which pytest also hangs on loggers that keep their records to themselves.
    log = io.StringIO()
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    channel(kind, f"{scheme}://{server.address}/s3cr3t")
    channel(kind, f"{scheme}://127.0.0.1:{free_port()}/s3cr3t", name="Closed")
    alert()
    server.status = 500
    deliver()
    problems = list(Delivery.objects.values_list("problem", flat=True))
    assert all(problems)
    assert "s3cr3t" not in log.getvalue() + str(problems)


def test_a_name_becomes_no_mention_markup_or_link_in_chat(server, settings):
    channel("apprise", f"json://{server.address}/hook")
    alert(name=HOSTILE)
    deliver()
    (call,) = server.accepted
    assert "channel" in call.json["title"]
    assert not any(mark in call.json["title"] for mark in (*"<>@*_`[]\r\n", "://", "example.com", ":tada:"))
    assert call.json["message"].endswith(f"\n{settings.PUBLIC_URL}{Alert.objects.get().path}")


def test_mail_is_plain_text_and_a_name_adds_no_header(inbox):
    channel(destination="a@example.com; b@example.com")
    alert(name=HOSTILE, user=person())
    deliver()
    assert [message["To"] for message in inbox] == ["a@example.com, b@example.com"] * 2 + ["ann@example.com"]
    assert inbox.recipients == ["a@example.com", "b@example.com", "ann@example.com"]
    assert (inbox[0]["Bcc"], inbox[0].get_content_type()) == (None, "text/plain")
    assert "$10.00 of $10.00 used this month." in inbox[0].get_content()


def test_an_alert_about_a_person_is_held_back_if_people_are_hidden_before_it_is_sent(server, inbox):
    channel("webhook", f"http://{server.address}/hook")
    alert(user=person())
    organise(people_visible=False)
    deliver()
    assert (server.accepted, [message["To"] for message in inbox]) == ([], ["ann@example.com"])


@pytest.mark.parametrize(
    ("kind", "destination"),
    [
        ("mail", "Ann <ann@example.com>"),
        ("mail", " , "),
        ("webhook", "example.com/hook"),
        ("webhook", "http://example.com:port/"),
        ("apprise", "nonsense://example.com"),
        ("apprise", "json://example.com json://example.org"),
        ("apprise", "slack://T1/B2/C3?Template=card.json"),
    ],
)
def test_an_unusable_destination_is_refused_without_being_quoted(kind, destination):
    with pytest.raises(ValidationError) as refusal:
        transports.describe(kind, destination)
    assert "example" not in str(refusal.value)


def test_a_pasted_slack_webhook_is_recognised():
    assert transports.describe("apprise", "https://hooks.slack.com/services/T000/B000/abc123") == "Slack"


def test_a_partly_refused_mail_is_not_sent_and_its_retry_goes_only_to_the_refused_address(inbox):
    channel(destination="a@example.com, typo@example.com")
    alert()
    inbox.unknown = {"typo@example.com"}
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.reached, delivery_health(NOW).undelivered) == ("waiting", ["a@example.com"], 1)
    assert "refused typo@example.com" in delivery.problem
    inbox.unknown = set()
    deliver(60)
    assert (Delivery.objects.get().state, inbox.recipients) == ("sent", ["a@example.com", "typo@example.com"])


def test_secrets_are_encrypted_and_a_lost_key_shows_as_a_failed_delivery(server, settings):
    secret = channel("webhook", f"http://{server.address}/s3cr3t").signing_secret
    with connection.cursor() as cursor:
        cursor.execute("SELECT channel::text FROM budgets_channel channel")
        (row,) = cursor.fetchone()
    assert "s3cr3t" not in row and secret not in row
    assert Channel.objects.get().signing_secret == secret
    settings.ENCRYPTION_KEYS = ["another"]
    alert()
    deliver()
    assert "SPENDWEB_ENCRYPTION_KEYS" in Delivery.objects.get().problem


@pytest.fixture
def posted(monkeypatch):
    """The bodies that Apprise would send. Slack's and Teams' hosts are fixed, so nothing is sent at all."""
    bodies = []

    def keep(session, request, **_):
        bodies.append(request.body)
        reply = requests.Response()
        reply.status_code, reply._content = 200, b"ok"
        return reply

    monkeypatch.setattr(requests.Session, "send", keep)
    return bodies


def longest_alert(key="1"):
    raise_alert(AlertKind.BILL_GAP, key, title="😀" * 999, body="😀" * 9999, path="/bills", now=NOW)


def test_the_longest_alert_fits_slacks_blocks_and_keeps_its_link(posted, settings):
    channel("apprise", "slack://T000/B000/abc123?blocks=yes")
    longest_alert()
    deliver()
    header, section = json.loads(posted[0])["attachments"][0]["blocks"][:2]
    assert len(header["text"]["text"]) <= 150 and len(section["text"]["text"]) <= 3000
    assert f"{settings.PUBLIC_URL}/bills" in section["text"]["text"]


def test_the_longest_alert_fits_a_teams_card_and_keeps_its_link(posted, settings):
    channel("apprise", "workflows://teams.example.com:443/abc123/signature")
    longest_alert()
    deliver()
    (text,) = json.loads(posted[0])["attachments"][0]["content"]["body"]
    assert len(posted[0]) < 28_000
    assert text["wrap"] and text["text"].endswith(f"\n\n{settings.PUBLIC_URL}/bills")


def test_a_burst_of_alerts_keeps_to_the_chat_services_rates(posted):
    channel("apprise", "slack://T000/B000/abc123")
    for number in range(5):
        longest_alert(str(number))
    deliver()
    assert len(posted) == 3
    deliver(5)
    assert len(posted) == 5
