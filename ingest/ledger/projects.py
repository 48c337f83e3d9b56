"""Which project a place belongs to, and the admin's ways to change that. Every change also applies to the past."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PureWindowsPath
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q

from ingest.ledger.lock import ledger_write
from ingest.ledger.models import FormerName, Place, Project, ProjectRule
from ingest.sources.remotes import host_and_path, project_key


class Where(NamedTuple):
    user_id: int
    folder: str
    remote: str
    given_name: str


def place_ids(wanted: set[Where]) -> dict[Where, int]:
    """The id of each place, made where it is new. Call it under those people's locks."""
    if not wanted:
        return {}
    # The folder's other places are needed too: they may teach it a remote, or learn one.
    near = Place.objects.filter(
        user_id__in={w.user_id for w in wanted}, folder__in={w.folder for w in wanted}, former_user=None
    )
    places = {Where(p.user_id, p.folder, p.remote, p.given_name): p for p in near}
    if new := sorted(wanted - places.keys()):
        places |= {where: Place(**where._asdict()) for where in new}
        folders = {(where.user_id, where.folder) for where in new if where.folder}
        _assign([place for where, place in places.items() if not place.pk or where[:2] in folders])
    return {where: places[where].pk for where in wanted}


def rename(project: Project, name: str) -> None:
    """Every earlier name keeps leading to the project."""
    name = name.strip()
    if not name:
        raise ValidationError("A project needs a name.")
    with ledger_write():
        project.refresh_from_db()
        if Project.objects.filter(Q(name=name) | Q(former_names__name=name)).exclude(pk=project.pk).exists():
            raise ValidationError("Another project has or had this name. Choose another name, or merge the two.")
        FormerName.objects.get_or_create(name=project.name, defaults={"project": project})
        project.name = name
        project.save(update_fields=["name"])


def merge(source: Project, target: Project) -> None:
    """Move the source's usage, past and future, to the target."""
    with ledger_write():
        target.refresh_from_db()
        target = target.merged_into or target
        if source.pk == target.pk:
            raise ValidationError("A project cannot be merged into itself.")
        Project.objects.filter(Q(pk=source.pk) | Q(merged_into=source)).update(merged_into=target)
        # Places, rules and whatever other apps attach to a project, such as budgets.
        for relation in Project._meta.related_objects:
            if relation.one_to_many and relation.related_model is not Project:
                rows = relation.field.model._default_manager.filter(**{relation.field.name: source})
                rows.update(**{relation.field.name: target})


def add_rule(pattern: str, project: Project) -> ProjectRule:
    with ledger_write():
        project.refresh_from_db()
        rule = ProjectRule.objects.create(pattern=pattern.strip(), project=project.merged_into or project)
        _assign(list(Place.objects.all()))
    return rule


def remove_rule(rule: ProjectRule) -> None:
    with ledger_write():
        rule.delete()
        _assign(list(Place.objects.all()))


def find(name: str) -> Project | None:
    """The project with this name, or the one to which usage with this name, former name or git remote would go."""
    key = host_and_path(name) or name
    named = Project.objects.filter(name=name).first()
    if not (named and named.key != name) and (ruled := _by_rule(_rules(), name, key)):
        return Project.objects.get(pk=ruled)
    known = {name: named} if named else _known({name, key})
    project = known.get(name) or known.get(key)
    return project and (project.merged_into or project)


def _rules() -> list[tuple[str, int]]:
    rules = [(r.pattern.casefold().replace("[", "[[]"), r.project_id) for r in ProjectRule.objects.order_by("pk")]
    # A pattern may be copied from a Bitbucket address, whose /scm/ is not a part of the remote.
    return [(spelling, pk) for rule, pk in rules for spelling in {rule, rule.replace("/scm/", "/")}]


def _by_rule(rules: list[tuple[str, int]], *texts: str) -> int | None:
    return next((pk for rule, pk in rules if any(text and fnmatchcase(text.casefold(), rule) for text in texts)), None)


def _assign(places: list[Place]) -> None:
    """Give each place its project and save it. A folder's places must all be in the list."""
    # In reverse, so that the least of several remotes wins whatever order they came in.
    remotes = {id(place): host_and_path(place.remote) or place.remote for place in places}
    in_reverse = sorted(places, key=lambda place: remotes[id(place)], reverse=True)
    learned = {(p.former_user_id or p.user_id, p.folder): remotes[id(p)] for p in in_reverse if p.remote and p.folder}
    rules = _rules()
    choices: list[int | str] = []
    for place in places:
        remote = remotes[id(place)] or learned.get((place.former_user_id or place.user_id, place.folder), "")
        # A Windows path also splits at forward slashes.
        key = project_key(place.given_name) or remote or PureWindowsPath(place.folder).name or place.folder
        choices.append(_by_rule(rules, key, remote, place.folder) or key)
    by_key = _project_ids(choice for choice in choices if isinstance(choice, str))
    moved = []
    for place, choice in zip(places, choices, strict=True):
        project_id = by_key[choice] if isinstance(choice, str) else choice
        if place.pk and place.project_id != project_id:
            moved.append(place)
        place.project_id = project_id
    Place.objects.bulk_update(moved, ["project"], batch_size=500)
    Place.objects.bulk_create([place for place in places if not place.pk])


def _known(names: set[str]) -> dict[str, Project]:
    """A project's key beats another's former name, which beats another's name: no renaming moves any usage."""
    found = list(Project.objects.filter(Q(key__in=names) | Q(name__in=names)))
    former = FormerName.objects.filter(name__in=names).select_related("project")
    return {p.name: p for p in found} | {each.name: each.project for each in former} | {p.key: p for p in found}


def _project_ids(keys: Iterable[str]) -> dict[str, int]:
    wanted = set(keys)
    projects = _known(wanted)
    if new := wanted - projects.keys():  # Another person's writer may be making the same ones.
        Project.objects.bulk_create((Project(key=key, name=key) for key in sorted(new)), ignore_conflicts=True)
        projects |= _known(new)
    return {key: projects[key].merged_into_id or projects[key].pk for key in wanted}
