"""Where admins rename and merge projects, and map folders and remotes to them."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.ledger.models import Project, ProjectRule
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports import project_changes
from spendweb.reports.figures import Figures
from spendweb.reports.periods import ALWAYS
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import NO_PREVIEW


def _projects() -> QuerySet[Project]:
    return Project.objects.filter(merged_into=None).order_by("name")


class SearchForm(forms.Form):
    q = forms.CharField(label="Find a project", required=False, widget=forms.SearchInput)


class Rename(Change):
    button = "Rename"
    name = forms.CharField(max_length=300, help_text="Usage and filters under the old name still reach this project.")

    def current(self) -> dict[str, Any]:
        return {"name": self.subject.name}

    def apply(self) -> str:
        project = Project.objects.get(pk=self.subject.pk)
        project_changes.rename(project, self.cleaned_data["name"], self.actor)
        return f"The project is now called {project.name}."


class MovesUsage(Change):
    """Its preview makes the change, reads each project's figures, and is then rolled back."""

    preview_template = "explore/project_preview.html"

    def move(self) -> None:
        raise NotImplementedError

    def preview(self) -> dict[str, Any]:
        viewer = viewer_of(self.request)

        def figures() -> dict[str, Figures]:
            rows = run_report(ReportQuery.over(ALWAYS, viewer.zone, "project"), viewer).rows
            return {row.labels["project"]: row.figures for row in rows}

        if not viewer.sees_in_full({}):
            self.move()  # It may still be refused.
            return {"refusal": NO_PREVIEW}
        before = figures()
        self.move()
        after = figures()
        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        return {"changes": [(name, before.get(name, Figures()), after.get(name, Figures())) for name in changed]}


class Merge(MovesUsage):
    button, style = "Merge", "danger"
    target = forms.ModelChoiceField(_projects(), label="Merge into")

    def move(self) -> None:
        project_changes.merge(self.subject, self.cleaned_data["target"], self.actor)

    def apply(self) -> HttpResponse:
        self.move()
        target = self.cleaned_data["target"]
        return self.done(f"{self.subject.name} is now part of {target.name}.", "settings-project", target.pk)


class AddRule(MovesUsage):
    button = "Add the rule"
    pattern = forms.CharField(
        max_length=500,
        help_text="A git remote as host and path, a folder or a name, in any letter case. "
        "* matches anything, as in git.example.com/shop/api-*",
    )

    def move(self) -> None:
        project_changes.add_rule(self.cleaned_data["pattern"], self.subject, self.actor)

    def apply(self) -> str:
        self.move()
        return "The rule was added. It also applies to past usage."


class RemoveRule(MovesUsage):
    button, style = "Remove the rule", "danger"

    def move(self) -> None:
        project_changes.remove_rule(ProjectRule.objects.get(pk=self.subject.pk), self.actor)

    def apply(self) -> HttpResponse:
        self.move()
        message = "The rule was removed, and its usage went back to the projects that it came from."
        return self.done(message, "settings-project", self.subject.project_id)


@require_safe
@admin_required
def projects(request: HttpRequest) -> HttpResponse:
    search = SearchForm(request.GET)
    found = _projects().annotate(rule_count=Count("rules"))
    if search.is_valid() and (text := search.cleaned_data["q"]):
        found = found.filter(Q(name__icontains=text) | Q(key__icontains=text))
    context = {
        "search": search,
        "page": Paginator(found, 50).get_page(request.GET.get("page")),
        "rules": ProjectRule.objects.select_related("project").order_by("pk"),
    }
    return render(request, "explore/project_list.html", context)


@admin_required
@saves_changes
def edit_project(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(_projects(), pk=pk)
    context = {"project": project, "rules": project.rules.order_by("pk")}
    return change_page(request, "explore/project_edit.html", context, project, rename=Rename, rule=AddRule, merge=Merge)


@admin_required
@saves_changes
def remove_rule(request: HttpRequest, pk: int) -> HttpResponse:
    rule = get_object_or_404(ProjectRule, pk=pk)
    context = {
        "title": "Remove a mapping rule",
        "lede": f"Usage that matches {rule.pattern} will no longer go to {rule.project.name}.",
        "back": reverse("settings-project", args=[rule.project_id]),
    }
    return change_page(request, "components/change_page.html", context, rule, remove=RemoveRule)
