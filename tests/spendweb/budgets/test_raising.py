import pytest

from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import Alert, AlertKind, Delivery
from tests.factories import person
from tests.support.budgeting import NOW, channel, organise

pytestmark = pytest.mark.django_db


def raised(key, kind=AlertKind.HELD_USAGE, **fields):
    return raise_alert(kind, key, **{"title": "Held", "body": "Look.", "path": "/", "now": NOW} | fields)


def test_an_alert_is_raised_once_for_each_kind_and_key():
    channel()
    assert [raised("a"), raised("a"), raised("b"), raised("a", AlertKind.BILL_GAP)] == [True, False, True, True]
    assert Delivery.objects.count() == 3


def test_a_title_cannot_add_a_mail_header():
    raised("x" * 10_000, title="Held\r\nBcc: eve@example.org")
    assert Alert.objects.get().title == "Held Bcc: eve@example.org"


def test_an_alert_about_a_hidden_person_goes_only_to_them():
    channel()
    organise(people_visible=False)
    ann = person()
    raised("a", user=ann)
    assert [(each.channel, each.user) for each in Delivery.objects.all()] == [(None, ann)]
