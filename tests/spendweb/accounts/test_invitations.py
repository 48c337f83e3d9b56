import re

import pytest
from django.test import Client

from spendweb.accounts import links, people, teams
from spendweb.accounts.models import User
from spendweb.jobs.accounts import invite
from tests.factories import JUNE, person
from tests.support.forms import browser_of, confirm, save, submit
from tests.support.live import free_port


@pytest.fixture
def admin(db, settings):
    settings.MAIL_ENABLED = True
    return browser_of(person("root@example.com", "admin"))


def test_a_new_person_is_emailed_a_link_that_works(admin, mailoutbox):
    submit(admin, "/settings/people", email="ann@example.com", name="Ann O'Neil")
    invite()
    (mail,) = mailoutbox
    assert (mail.to, "Ann O'Neil" in mail.body) == (["ann@example.com"], True)
    assert "ann@example.com" in Client().get(re.search(r"/join/\w+", mail.body)[0]).text


def test_a_team_is_invited_once_and_single_sign_on_gets_no_password_link(admin, mailoutbox, settings):
    settings.OIDC_DOMAINS = ["example.com"]
    web = teams.create("Web", actor=None)
    for email, is_bot in (("ann@example.com", False), ("bob@example.org", False), ("ci@example.com", True)):
        teams.assign(people.find_or_create(email, is_bot=is_bot), web, today=JUNE.date(), actor=None)
    people.find_or_create("cy@example.com")
    preview = submit(admin, "/settings/people/invite", team=web.pk)
    assert "2 people" in preview.text
    confirm(preview), invite(), save(admin, "/settings/people/invite", team=web.pk), invite()
    assert {mail.to[0]: "/join/" in mail.body for mail in mailoutbox} == {
        "ann@example.com": False,
        "bob@example.org": True,
    }
    assert len(mailoutbox) == 2


def test_an_invitation_that_fails_is_shown_and_leaves_the_earlier_link_working(admin, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    ann = people.find_or_create("ann@example.com")
    secret = links.password_link(ann, now=JUNE, actor=None).rpartition("/")[2]
    submit(admin, f"/settings/people/{ann.pk}", "invite")
    invite()
    assert "1 invitation could not be sent" in admin.get("/settings/people").text
    assert links.invited_by(secret, JUNE) == User.objects.get(invitation="failed")
