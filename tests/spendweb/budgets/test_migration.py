from importlib import import_module

from django.db import connection

from spendweb.budgets.models import AlertKind, Channel
from tests.support.budgeting import channel

migration = import_module("spendweb.budgets.migrations.0002_overrides_filters_and_encrypted_channels")


def test_released_channels_are_encrypted_and_those_that_took_every_alert_still_do(db):
    channel(name="All", alert_kinds=migration.RELEASED_KINDS)
    channel(name="Some", alert_kinds=["runaway"])
    with connection.cursor() as cursor, connection.schema_editor() as editor:
        cursor.execute(
            "UPDATE budgets_channel SET destination = 'https://example.com/s3cr3t', signing_secret = 'whsec_a'"
        )
        migration.upgrade_channels(None, editor)
        cursor.execute("SELECT string_agg(destination || signing_secret, '') FROM budgets_channel")
        (stored,) = cursor.fetchone()
    assert "s3cr3t" not in stored and "whsec_" not in stored
    assert list(Channel.objects.values_list("destination", "signing_secret", "alert_kinds")) == [
        ("https://example.com/s3cr3t", "whsec_a", kinds) for kinds in (AlertKind.values, ["runaway"])
    ]
