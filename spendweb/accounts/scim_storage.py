"""Stores scim2-server's users and groups in Postgres, and passes each change on to `accounts.directory`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from uuid import UUID

import scim2_models as scim
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone
from scim2_server.service import ScimService, patch_only_config
from scim2_server.storage import ScimStorage, SearchPage

from spendweb.accounts import directory
from spendweb.accounts.models import DirectoryGroup, DirectoryUser, User

MAX_RESULTS = 200
MAX_NAME_LENGTH = 500
# A directory also sends phone numbers, managers and even passwords, which are dropped.
KEPT = {"userName", "externalId", "displayName", "name", "emails", "active"}
TABLES: dict[str | None, Any] = {"User": DirectoryUser, "Group": DirectoryGroup}

Row = DirectoryUser | DirectoryGroup
Resource = scim.Resource[Any]


@cache
def service() -> ScimService:
    config = patch_only_config()
    config.filter = scim.Filter(supported=True, max_results=MAX_RESULTS)
    bearer = scim.AuthenticationScheme.Type.oauthbearertoken
    config.authentication_schemes = [scim.AuthenticationScheme(type=bearer, name="Bearer", description="A SCIM token")]
    # Microsoft Entra ID departs from the specification in these ways.
    policy = scim.ScimPolicy(
        unknown=scim.ScimPolicy.Unknown.ignore,
        remove_value_as_filter=scim.ScimPolicy.RemoveValue.apply,
        unmatched_path_filter=scim.ScimPolicy.UnmatchedPathFilter.create,
    )
    return ScimService(scim.ScimProvider([scim.User, scim.Group], config=config, policy=policy))


class Storage(ScimStorage):
    def __init__(self, actor: User) -> None:
        self.actor = actor

    @contextmanager
    def operation(self) -> Iterator[None]:
        """One at a time, as a PATCH reads a group's members and writes them all back."""
        try:
            with transaction.atomic():
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_xact_lock(hashtext('scim'), 0)")
                yield
        except ValidationError as error:
            raise scim.InvalidValueException(detail=" ".join(error.messages)) from error

    def get(self, resource_type: scim.ResourceType, resource_id: str, *, response_parameters: Any = None) -> Resource:
        return _resource(_row(resource_type, resource_id))

    def search(
        self, resource_types: list[scim.ResourceType], search_request: Any, *, position: Any = None
    ) -> SearchPage:
        wanted = search_request.filter
        rows = [
            row
            for kind in resource_types
            for row in TABLES[kind.name].objects.filter(_narrowed(kind, wanted)).order_by("pk")
        ]
        if wanted is not None:
            rows = [row for row in rows if wanted.match(_resource(row))]
        start = search_request.start_index_0 or 0
        count = MAX_RESULTS if search_request.count is None else search_request.count
        return SearchPage(len(rows), [_resource(row) for row in rows[start : start + count]])

    def create(self, resource_type: scim.ResourceType, resource: Resource) -> Resource:
        return self._save(TABLES[resource_type.name](), resource)

    def update(self, resource_type: scim.ResourceType, resource: Resource, *, expected_version: Any = None) -> Resource:
        return self._save(_row(resource_type, resource.id), resource)

    def delete(self, resource_type: scim.ResourceType, resource_id: str, *, expected_version: Any = None) -> None:
        row = _row(resource_type, resource_id)
        if isinstance(row, DirectoryUser):
            directory.delete_user(row, now=timezone.now(), actor=self.actor)
        else:
            directory.delete_group(row, now=timezone.now(), actor=self.actor)

    def _save(self, row: Row, resource: Resource) -> Resource:
        sent = resource.model_dump()
        attributes = {name: value for name, value in sent.items() if name in KEPT}
        name = attributes.get("userName" if isinstance(row, DirectoryUser) else "displayName", "")
        if not 0 < len(name.strip()) <= MAX_NAME_LENGTH or "\\u0000" in json.dumps(attributes):
            raise ValidationError(f"Send a name of 1 to {MAX_NAME_LENGTH} characters, and no NUL character.")
        if type(row).objects.filter(lookup_name=name.lower()).exclude(pk=row.pk).exists():
            raise scim.UniquenessException(detail=f"{name} exists already.")
        if isinstance(row, DirectoryUser):
            directory.save_user(row, attributes, now=timezone.now(), actor=self.actor)
        else:
            # Nested groups, and people who were erased here, are left out.
            members = DirectoryUser.objects.filter(pk__in=_ids(each.get("value") for each in sent.get("members", ())))
            directory.save_group(row, attributes, [m.pk for m in members], now=timezone.now(), actor=self.actor)
        return _resource(row)


def _narrowed(kind: scim.ResourceType, wanted: Any) -> Q:
    """A directory looks up each of its people with `eq`. Postgres finds those, and the library checks every filter."""
    node = wanted and wanted.ast
    value = getattr(node, "value", None)
    if (
        getattr(node, "op", None) != "eq"
        or not isinstance(value, str)
        or not value.isascii()
        or not value.isprintable()
    ):
        return Q()
    attribute = str(node.attr_path).lower()
    if attribute == ("username" if kind.name == "User" else "displayname"):
        return Q(lookup_name=value.lower())
    return Q(attributes__contains={"externalId": value}) if attribute == "externalid" else Q()


def _row(kind: scim.ResourceType, resource_id: str | None) -> Row:
    row: Row | None = TABLES[kind.name].objects.filter(pk__in=_ids([resource_id])).first()
    if row is None:
        raise scim.NotFoundException(detail=f"There is no such {kind.name}.")
    return row


def _ids(texts: Iterable[str | None]) -> Iterator[UUID]:
    for text in texts:
        with suppress(ValueError):
            yield UUID(text or "")


def _resource(row: Row) -> Resource:
    values = row.attributes | {"id": str(row.pk)}
    if isinstance(row, DirectoryUser):
        return scim.User.model_validate({"active": True, **values, "meta": {"resourceType": "User"}})
    members = [{"value": str(pk)} for pk in row.members.order_by("pk").values_list("pk", flat=True)]
    return scim.Group.model_validate(values | {"members": members, "meta": {"resourceType": "Group"}})
