from datetime import UTC, datetime

from spendweb.connectors.models import CursorConnector
from tests.routes import ADMINS

TABLE = [(ADMINS, "connectors connector")]


def examples(organisation):
    never = datetime(2199, 1, 1, tzinfo=UTC)
    dates = {"starts_at": never, "position": never, "next_fetch_at": never}
    return {"connector": CursorConnector.objects.get_or_create(name="Shop", defaults={"api_key": "key", **dates})[0]}
