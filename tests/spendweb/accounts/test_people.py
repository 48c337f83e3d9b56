from datetime import timedelta
from io import StringIO

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command

from spendweb.accounts import addresses, links, people, tokens
from spendweb.accounts.models import Token, User
from spendweb.audit.models import Entry
from tests.factories import JUNE, person

pytestmark = pytest.mark.django_db


def command(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def test_any_address_in_any_case_finds_the_same_person():
    ann = people.find_or_create(" Ann@Example.com")
    addresses.add_address(ann, "a.lee@example.org", actor=None)
    addresses.make_main(ann, "a.lee@example.org", actor=None)
    assert {people.find_or_create(email) for email in ("ANN@example.com", "A.Lee@example.org")} == {ann}
    assert addresses.addresses_of(User.objects.get()) == ["a.lee@example.org", "ann@example.com"]


@pytest.mark.parametrize(
    "email", ["", "ann", "a\0@example.com", "a" * 250 + "@example.com", "former-7@spendweb.invalid"]
)
def test_what_is_no_address_makes_nobody(email):
    with pytest.raises(ValidationError):
        people.find_or_create(email)


def test_an_address_has_one_owner():
    with pytest.raises(ValidationError, match="Merge the two"):
        addresses.add_address(person(), person("bob@example.com").email, actor=None)


@pytest.mark.parametrize(
    "remove",
    [
        lambda admin: people.update(admin, actor=admin, role="lead"),
        lambda admin: people.update(admin, actor=admin, is_bot=True),
        lambda admin: people.deactivate(admin, now=JUNE, actor=admin),
    ],
)
def test_the_last_admin_cannot_be_removed(remove):
    admin = person(role="admin")
    person("ci@example.com", "admin", is_bot=True)
    person("gone@example.com", "admin", is_active=False)
    with pytest.raises(ValidationError, match="last admin"):
        remove(admin)
    successor = person("bob@example.com", "admin")
    remove(admin)
    assert list(people.admins()) == [successor]


def test_the_last_admin_cannot_step_down_for_one_who_has_never_signed_in(client):
    ann, bob = person(role="admin", last_login=JUNE), person("bob@example.com", "admin")
    with pytest.raises(ValidationError, match="only admin who has signed in"):
        people.update(ann, actor=ann, role="member")
    client.force_login(bob)
    people.update(ann, actor=ann, role="member")
    assert list(people.admins()) == [bob]


def test_deactivating_ends_every_way_in_and_reactivating_brings_none_back(client):
    ann = person()
    _, secret = tokens.issue(ann, now=JUNE)
    link = links.password_link(ann, now=JUNE, actor=None).rpartition("/")[2]
    client.force_login(ann)
    people.deactivate(ann, now=JUNE, actor=None)
    people.reactivate(ann, actor=None)
    assert tokens.authenticate(secret, JUNE) is None
    assert links.invited_by(link, JUNE) is None
    assert client.get("/account").url == "/login?next=/account"


def test_a_token_is_stored_nowhere_and_works_until_it_expires():
    token, secret = tokens.issue(person(), now=JUNE, expires_at=JUNE + timedelta(days=1))
    assert secret[4:-4] not in str([*Token.objects.values(), *Entry.objects.values()])
    assert tokens.authenticate(secret, JUNE) == token
    assert tokens.authenticate(secret + "x", JUNE) is None
    assert tokens.authenticate(secret, JUNE + timedelta(days=1)) is None


def test_a_busy_token_costs_one_query_and_still_shows_its_last_use(django_assert_num_queries):
    _, secret = tokens.issue(person(), now=JUNE)
    tokens.authenticate(secret, JUNE)
    with django_assert_num_queries(1):
        assert tokens.authenticate(secret, JUNE + timedelta(minutes=1)).user.email == "ann@example.com"
    tokens.authenticate(secret, JUNE + timedelta(hours=1))
    assert Token.objects.get().last_used_at == JUNE + timedelta(hours=1)


def test_a_token_never_outranks_its_owner():
    lead = person(role="lead")
    with pytest.raises(ValidationError):
        tokens.issue(lead, now=JUNE, role="admin")
    _, secret = tokens.issue(lead, now=JUNE, role="lead")
    people.update(lead, actor=None, role="member")
    assert tokens.authenticate(secret, JUNE).effective_role == "member"


def test_create_token_raises_a_role_and_never_lowers_it():
    for role in ("member", "admin", "lead"):
        secret = command("create_token", "--email", "ann@example.com", "--role", role).split()[-1]
        assert tokens.authenticate(secret, JUNE).effective_role == role
    assert User.objects.get().role == "admin"
    with pytest.raises(CommandError, match="valid email"):
        command("create_token", "--email", "ann")


def test_first_run_prints_a_link_only_while_there_is_no_admin():
    assert "http://127.0.0.1:8000/setup/" in command("first_run")
    person(role="admin")
    assert command("first_run") == ""


def test_a_link_expires_and_a_new_one_replaces_it():
    old, new = (links.password_link(person(), now=JUNE, actor=None).rpartition("/")[2] for _ in range(2))
    assert [links.invited_by(secret, JUNE) for secret in (old, new)] == [None, person()]
    assert links.invited_by(new, JUNE + timedelta(days=7)) is None
