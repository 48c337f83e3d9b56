"""Every route, as each kind of visitor, with people visible and hidden. tests/routes must list each one."""

from datetime import timedelta
from fnmatch import fnmatch
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import get_resolver, reverse
from django.utils import timezone

import tests.routes
from ingest.records import SessionFacts, WindowReading
from tests.factories import bearer, person, record, sonnet_card
from tests.routes import ADMINS, LEADS, VISITORS
from tests.support import budgeting

AREAS = [import_module(f"tests.routes.{module.name}") for module in iter_modules(tests.routes.__path__)]
TABLE, PERSONAL, READ_ONLY = (
    [line for area in AREAS for line in getattr(area, name, ())] for name in ("TABLE", "PERSONAL", "READ_ONLY")
)
QUERIES = {name: query for area in AREAS for name, query in getattr(area, "QUERIES", {}).items()}
# Her session, branch, file, spend and plan window. Members must not learn even her address.
TRACES = ("vera-session", "vera-branch", "vera-file", "731.42", "77%")
METHODS = ("get", "post", "put", "patch", "delete")


def routes(patterns=None, namespace=""):
    """Each route's name and parameters. Django's admin has unnamed ones, which redirect to its named ones."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else namespace)
        elif pattern.name or namespace != "admin:":
            yield f"{namespace}{pattern.name}", list(pattern.pattern.regex.groupindex)


def allowed(name, people_visible):
    table = [*TABLE, *((who if people_visible else set(), globs) for who, globs in PERSONAL)]
    found = [who for who, globs in table if any(fnmatch(name, glob) for glob in globs.split())]
    assert len(found) == 1, f"Put the route {name} in exactly one line of the table."
    return found[0]


@pytest.fixture
def values(db):
    """Fills an organisation, and gives the parameters of its routes by the start of their names."""
    now, card = timezone.now(), sonnet_card()
    vera, others = person("vera@example.com"), budgeting.crowd(6)
    team = budgeting.team_of(vera, *others, person("member@example.com"))
    for user in (*others, person("member@example.com")):
        record(user, budgeting.charge(1, now, project="shop"))
    record(
        vera,
        budgeting.charge("731.42", now, project="shop", session="vera-session", branch="vera-branch"),
        sessions=[SessionFacts("claude-code", "vera-session", folder="/src/shop")],
        windows=[WindowReading("claude-code", 300, 77, now + timedelta(hours=1), now)],
    )
    organisation = SimpleNamespace(now=now, vera=vera, team=team, card=card)
    examples = {start: example for area in AREAS for start, example in area.examples(organisation).items()}

    def value(route, parameter):
        example = examples.get(max(filter(route.startswith, examples), key=len, default=None), {})
        if isinstance(example, dict):
            return example.get(parameter, "1")
        return example.pk if parameter in ("pk", "id", "object_id") else "1"

    return value


def client_of(visitor):
    if visitor == "nobody":
        return Client()
    if visitor == "push token":
        return Client(headers=bearer(person("admin@example.com", "admin"), role="member"))
    user = person(f"{visitor}@example.com", visitor)
    client = Client(headers=bearer(user))
    client.force_login(user)
    return client


def visit(client, url, methods=METHODS):
    """The first reply that is no refusal, by any method; none where all refuse. Nothing that it does is kept."""
    for method in methods:
        cookies = {name: morsel.value for name, morsel in client.cookies.items()}
        with transaction.atomic():
            reply = getattr(client, method)(url)
            body = reply.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        client.cookies.load(cookies)
        to_sign_in = reply.status_code == 302 and "login" in reply.url and "next=" in reply.url
        if reply.status_code not in (401, 403, 404, 405) and not to_sign_in:
            return body
    return None


@pytest.mark.parametrize("people_visible", [True, False])
@pytest.mark.parametrize("visitor", VISITORS)
def test_each_route_admits_only_those_in_the_table_and_shows_vera_only_to_them(values, visitor, people_visible):
    budgeting.organise(people_visible=people_visible)
    client, wrong, seen = client_of(visitor), [], {}
    today = timezone.now().date()
    for name, parameters in routes():
        url = reverse(name, kwargs={parameter: values(name, parameter) for parameter in parameters})
        body = visit(client, url + QUERIES.get(name, ""))
        if name in READ_ONLY and (visit(client, url, METHODS[1:]) is not None) != (visitor in ADMINS):
            wrong.append(f"{name}: writing")
        if (body is not None) != (visitor in allowed(name, people_visible)):
            wrong.append(f"{name}: {'admitted' if body is not None else 'refused'}")
        if body is not None:
            body += visit(client, f"{url}?from={today}&to={today}&group_by=user", ["get"]) or ""
            secrets = TRACES if visitor in LEADS else (*TRACES, "vera@")
            seen |= {trace: name for trace in secrets if trace in body}
    assert not wrong, "; ".join(wrong)
    if visitor in LEADS and people_visible:
        assert seen.keys() == set(TRACES)
    else:
        assert not seen, seen
