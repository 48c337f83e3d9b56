import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.shortcuts import get_object_or_404
from django.urls import include, path

from spendweb.accounts.models import Team, User
from spendweb.audit.models import Entry, Submission
from spendweb.pages.ui.changes import Change, change_button, change_page, saves_changes, secret_page
from spendweb.pages.ui.forms import PreviewedFileField
from tests.factories import person
from tests.support.forms import OpenForm, browser_of, confirm, submit

pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]


class Edit(Change, forms.ModelForm):
    class Meta:
        model = User
        fields = ("name", "role")

    def apply(self):
        self.instance.save()
        return "Saved."


class Add(Change):
    def apply(self):
        team = Team.objects.create(name=f"Team {Team.objects.count()}")
        return secret_page(self.request, title="New", secret=f"secret-{team.pk}", advice="")


class Import(Change):
    preview_template = "components/field.html"
    file = PreviewedFileField()
    suffix = forms.CharField(required=False)

    def preview(self):
        self.apply()
        return {}

    def apply(self):
        Team.objects.create(name=self.cleaned_data["file"].decode() + self.cleaned_data["suffix"])
        return "Imported."


class Delete(Change):
    def apply(self):
        self.subject.delete()
        return "Deleted."


@saves_changes
def page(request, change):
    return change_page(request, "components/change_page.html", {}, person(), save=change)


@saves_changes
def delete(request, pk):
    return change_button(request, Delete, get_object_or_404(Team, pk=pk), back="/edit")


urlpatterns = [
    *(path(change.__name__.lower(), page, {"change": change}) for change in (Edit, Add, Import)),
    path("delete/<int:pk>", delete),
    path("", include("spendweb.urls")),
]


@pytest.fixture
def admin():
    return browser_of(person("root@example.com", "admin"))


def test_an_old_tab_does_not_undo_a_newer_change_and_keeps_what_was_typed(admin):
    person(role="lead")
    old_tab = OpenForm(admin.get("/edit"))
    submit(admin, "/edit", role="member")
    refused = old_tab.send(name="Ann")
    assert (refused.status_code, person().name, person().role) == (409, "", "member")
    assert "someone changed “Role”" in refused.text
    OpenForm(refused).send()
    assert (person().name, person().role) == ("Ann", "member")


def test_a_double_click_acts_once_and_still_shows_the_secret_but_a_later_reload_does_not(admin, monkeypatch):
    form = OpenForm(admin.get("/add"))
    first, second = (re.search(r"secret-\d+", form.send().text)[0] for _ in range(2))
    assert first == second
    assert first.encode() not in bytes(Submission.objects.get().page)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    assert (form.send().status_code, Team.objects.count()) == (409, 1)
    submit(admin, "/add")
    assert Team.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_two_posts_at_the_same_moment_act_once(admin):
    form = OpenForm(admin.get("/add"))

    def send(browser):
        try:
            return browser.post(form.url, form.values).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(send, [browser_of(person("root@example.com")) for _ in range(3)]))
    assert (statuses, Team.objects.count()) == ([200] * 3, 1)


def test_a_second_click_on_delete_is_not_an_error(admin):
    url, form = f"/delete/{Team.objects.create(name='Web').pk}", {"csrfmiddlewaretoken": "same"}
    assert admin.get(url).status_code == 405
    assert [admin.post(url, form).url for _ in range(2)] == ["/edit", "/edit"]
    assert "already saved" in admin.get("/edit").text


def test_only_what_was_previewed_is_saved_and_the_file_is_carried_along(admin):
    preview = submit(admin, "/import", file=SimpleUploadedFile("a.csv", "Zoë".encode()))
    edited = OpenForm(preview).send(suffix="!")
    assert ("changed after the last preview" in edited.text, Team.objects.count()) == (True, 0)
    confirm(edited)
    assert Team.objects.get().name == "Zoë!"


def test_a_change_that_writes_no_audit_entry_of_its_own_gets_one(admin):
    submit(admin, "/edit", name="Ann")
    assert list(Entry.objects.values_list("actor", "action", "subject")) == [("root@example.com", "save", "/edit")]
