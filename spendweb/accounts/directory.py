"""Makes people, teams and roles follow the company's directory. `spendweb.api.scim` speaks the protocol."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date, datetime
from typing import Any
from uuid import UUID

from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import ValidationError

from spendweb.accounts import addresses, group_roles, people, teams, two_factor
from spendweb.accounts.memberships import TeamCalendar
from spendweb.accounts.models import DirectoryGroup, DirectoryUser, Organisation, Role, Team, User

Attributes = dict[str, Any]


def save_user(entry: DirectoryUser, attributes: Attributes, *, now: datetime, actor: User) -> None:
    """A new entry is linked to the person who has its email address, who is created if new."""
    email, name = _email_in(attributes), _name_in(attributes)
    earlier = None if entry._state.adding else entry.attributes
    if earlier is None:
        if addresses.owner_of(email) is None and addresses.erased_at(email):
            raise ValidationError(f"{email} was erased. To bring them back, add them on the People page first.")
        entry.user = people.find_or_create(email, actor=actor, name=name)
    # A leaver is deactivated even where their new address cannot be followed, as it is somebody else's.
    elif email != _email_in(earlier) and (_is_active(attributes) or addresses.owner_of(email) in (None, entry.user)):
        if addresses.owner_of(email) != entry.user:
            addresses.add_address(entry.user, email, actor=actor)
        addresses.make_main(entry.user, email, actor=actor)
    if entry.user.is_bot:
        raise ValidationError(f"{email} belongs to a bot, which the directory cannot manage.")
    if earlier is None and not entry.user.is_active:
        _forget_access(entry.user, actor)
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
    earlier_team, earlier_role = group.team, None if group._state.adding else _role_of(group)
    is_renamed = group._state.adding or group.attributes["displayName"] != attributes["displayName"]
    group.lookup_name, group.attributes = attributes["displayName"].lower(), attributes
    if _role_of(group):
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
    _follow_groups(changed, earlier_team, {earlier_role, _role_of(group)} - {None}, now, actor)


def delete_group(group: DirectoryGroup, *, now: datetime, actor: User) -> None:
    """Its team is deactivated, and keeps its past."""
    member_ids, roles = set(group.members.values_list("pk", flat=True)), {_role_of(group)} - {None}
    group.delete()
    _follow_groups(member_ids, group.team, roles, now, actor)
    if group.team and not DirectoryGroup.objects.filter(team=group.team).exists():
        teams.deactivate(group.team, today=_today(now), actor=actor)


def group_names_of(user: User) -> set[str]:
    return {name for group in DirectoryGroup.objects.filter(members__user=user) for name in _names_of(group)}


def _forget_access(user: User, actor: User) -> None:
    """A leaver's address may have been given to a new colleague, who must not inherit a role or a way to sign in."""
    people.update(user, actor=actor, role=Role.MEMBER)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    two_factor.remove(user, actor=actor)
    SocialAccount.objects.filter(user=user).delete()


def _follow_status(user: User, now: datetime, actor: User) -> None:
    """A person who was merged from two has two entries, and is active while either is."""
    if any(_is_active(entry.attributes) for entry in user.directory_entries.all()):
        people.reactivate(user, actor=actor)
    else:
        people.deactivate(user, now=now, actor=actor)


def _follow_groups(
    entry_ids: Collection[UUID], earlier_team: Team | None, roles: set[Role | None], now: datetime, actor: User
) -> None:
    """In a few queries, as a directory may send a group of thousands at once. `roles` are those that it gave."""
    members = DirectoryUser.objects.filter(pk__in=entry_ids).values("user")
    users = list(User.objects.filter(pk__in=members).select_for_update(no_key=True).order_by("pk"))
    groups = DirectoryGroup.objects.in_bulk()
    groups_of: dict[int, list[DirectoryGroup]] = defaultdict(list)
    pairs = DirectoryGroup.objects.filter(members__user__in=members).order_by("lookup_name")
    for user_id, group_id in pairs.values_list("members__user", "pk"):
        groups_of[user_id].append(groups[group_id])
    today, calendar, histories = _today(now), TeamCalendar(user.pk for user in users), {}
    for user in users:
        names = [name for group in groups_of[user.pk] for name in _names_of(group)]
        # Another role may come from a group that only the sign-in reports, so this change cannot take it away.
        if roles and (user.role in roles or group_roles.promotes(user, names)):
            group_roles.apply(user, names)
        offered = [group.team_id for group in groups_of[user.pk] if group.team_id]
        current = calendar.team_id(user.pk, today)
        # Someone in several groups keeps their team until they leave its group.
        if current not in offered and (offered or (earlier_team and current == earlier_team.pk)):
            team_id = offered[0] if offered else None
            histories[user] = teams.assigned(calendar.history(user.pk), team_id, today=today)
    teams.save_histories(histories, actor=actor)


def _role_of(group: DirectoryGroup) -> Role | None:
    return group_roles.role_given_by(_names_of(group))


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
