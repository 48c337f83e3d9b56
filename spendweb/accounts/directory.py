"""Makes people, teams and roles follow the company's directory. `spendweb.api.scim` speaks the protocol."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError

from spendweb.accounts import addresses, group_roles, people, teams
from spendweb.accounts.memberships import TeamCalendar
from spendweb.accounts.models import DirectoryGroup, DirectoryUser, Organisation, Team, User

Attributes = dict[str, Any]


def save_user(entry: DirectoryUser, attributes: Attributes, *, now: datetime, actor: User) -> None:
    """A new entry is linked to the person who has its email address, who is created if new."""
    email, name = _email_in(attributes), _name_in(attributes)
    earlier = None if entry._state.adding else entry.attributes
    if earlier is None:
        if addresses.owner_of(email) is None and addresses.erased_at(email):
            raise ValidationError(f"{email} was erased. To bring them back, add them on the People page first.")
        entry.user = people.find_or_create(email, actor=actor, name=name)
    elif email != _email_in(earlier):
        if addresses.owner_of(email) != entry.user:
            addresses.add_address(entry.user, email, actor=actor)
        addresses.make_main(entry.user, email, actor=actor)
    if entry.user.is_bot:
        raise ValidationError(f"{email} belongs to a bot, which the directory cannot manage.")
    entry.lookup_name, entry.attributes = attributes["userName"].lower(), attributes
    entry.save()
    people.update(entry.user, actor=actor, name=name or None)
    # Only a change counts, so that a new surname does not undo an admin's deactivation.
    if earlier is None or _is_active(earlier) != _is_active(attributes):
        _follow_status(entry.user, now, actor)


def delete_user(entry: DirectoryUser, *, now: datetime, actor: User) -> None:
    """The person is deactivated, and their usage stays."""
    entry.delete()
    _follow_status(entry.user, now, actor)


def save_group(
    group: DirectoryGroup, attributes: Attributes, member_ids: Collection[UUID], *, now: datetime, actor: User
) -> None:
    """A group that the settings list for a role gives that role. Any other group is a team."""
    name = _printable(attributes["displayName"])
    earlier_ids = set() if group._state.adding else set(group.members.values_list("pk", flat=True))
    earlier_team, gave_role = group.team, not group._state.adding and _gives_role(group)
    is_renamed = group._state.adding or group.attributes["displayName"] != attributes["displayName"]
    group.lookup_name, group.attributes = attributes["displayName"].lower(), attributes
    if _gives_role(group):
        group.team = None
    elif is_renamed and group.team and teams.named(name) in (None, group.team):
        teams.rename(group.team, name, actor=actor)
    elif is_renamed:
        group.team = teams.named(name) or teams.create(name, actor=actor)
    if group.team and member_ids:
        teams.reactivate(group.team, actor=actor)
    group.save()
    group.members.set(DirectoryUser.objects.filter(pk__in=member_ids))
    changed = {*earlier_ids, *member_ids} if is_renamed else earlier_ids ^ set(member_ids)
    _follow_groups(changed, earlier_team, gave_role or _gives_role(group), now, actor)


def delete_group(group: DirectoryGroup, *, now: datetime, actor: User) -> None:
    """Its team is deactivated, and keeps its past."""
    member_ids, gave_role = set(group.members.values_list("pk", flat=True)), _gives_role(group)
    group.delete()
    _follow_groups(member_ids, group.team, gave_role, now, actor)
    if group.team and not DirectoryGroup.objects.filter(team=group.team).exists():
        teams.deactivate(group.team, today=_today(now), actor=actor)


def _follow_status(user: User, now: datetime, actor: User) -> None:
    """A person who was merged from two has two entries, and is active while either is."""
    if any(_is_active(entry.attributes) for entry in user.directory_entries.all()):
        people.reactivate(user, actor=actor)
    else:
        people.deactivate(user, now=now, actor=actor)


def _follow_groups(
    entry_ids: Collection[UUID], earlier_team: Team | None, roles_too: bool, now: datetime, actor: User
) -> None:
    """In a few queries, as a directory may send a group of thousands at once."""
    members = DirectoryUser.objects.filter(pk__in=entry_ids).values("user")
    users = list(User.objects.filter(pk__in=members).select_for_update(no_key=True).order_by("pk"))
    groups = DirectoryGroup.objects.in_bulk()
    groups_of: dict[int, list[DirectoryGroup]] = defaultdict(list)
    pairs = DirectoryGroup.objects.filter(members__user__in=members).order_by("lookup_name")
    for user_id, group_id in pairs.values_list("members__user", "pk"):
        groups_of[user_id].append(groups[group_id])
    today, calendar, histories = _today(now), TeamCalendar(user.pk for user in users), {}
    for user in users:
        if roles_too:
            group_roles.apply(user, [name for group in groups_of[user.pk] for name in _names_of(group)])
        offered = [group.team_id for group in groups_of[user.pk] if group.team_id]
        current = calendar.team_id(user.pk, today)
        # Someone in several groups keeps their team until they leave its group.
        if current not in offered and (offered or (earlier_team and current == earlier_team.pk)):
            team_id = offered[0] if offered else None
            histories[user] = teams.assigned(calendar.history(user.pk), team_id, today=today)
    teams.save_histories(histories, actor=actor)


def _gives_role(group: DirectoryGroup) -> bool:
    return group_roles.role_given_by(_names_of(group)) is not None


def _names_of(group: DirectoryGroup) -> list[str]:
    """Entra's sign-in names a group by its id, which SCIM has as externalId."""
    return [group.attributes[key] for key in ("displayName", "externalId") if group.attributes.get(key)]


def _email_in(attributes: Attributes) -> str:
    emails = [email for email in attributes.get("emails", ()) if email.get("value")]
    best = max(emails, key=lambda email: (bool(email.get("primary")), email.get("type") == "work"), default=None)
    try:
        return addresses.clean(best["value"] if best else attributes["userName"])
    except ValidationError:
        raise ValidationError("Send a valid email address in emails or as the userName.") from None


def _name_in(attributes: Attributes) -> str:
    name = attributes.get("name", {})
    parts = " ".join(filter(None, (name.get("givenName"), name.get("familyName"))))
    return _printable(attributes.get("displayName") or parts or name.get("formatted") or "")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()[:200]


def _is_active(attributes: Attributes) -> bool:
    return bool(attributes.get("active", True))


def _today(now: datetime) -> date:
    return now.astimezone(Organisation.current().zone).date()
