import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from spendweb import encryption
from spendweb.budgets.models import Channel
from tests.support import budgeting

OLD, NEW = "o" * 32, "n" * 32
ADDRESS = "http://127.0.0.1:9/a-secret-path"


@pytest.fixture
def channel(db, settings):
    settings.ENCRYPTION_KEYS = [OLD]
    return budgeting.channel("webhook", ADDRESS)


def test_the_database_holds_no_secret_in_clear(channel):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT t::text FROM {Channel._meta.db_table} t")
        (row,) = cursor.fetchone()
    assert "a-secret-path" not in row
    assert Channel.objects.get().destination == ADDRESS


def test_after_a_rotation_the_old_key_is_no_longer_needed(channel, settings):
    settings.ENCRYPTION_KEYS = [NEW, OLD]
    call_command("rotate_secrets")
    settings.ENCRYPTION_KEYS = [NEW]
    encryption.check_keys()
    assert Channel.objects.get().destination == ADDRESS


def test_a_missing_key_is_named_and_nothing_is_overwritten(channel, settings):
    settings.ENCRYPTION_KEYS = [NEW]
    with pytest.raises(encryption.UnreadableSecret, match="SPENDWEB_ENCRYPTION_KEYS"):
        encryption.check_keys()
    with pytest.raises(CommandError, match="SPENDWEB_ENCRYPTION_KEYS"):
        call_command("rotate_secrets")
    settings.ENCRYPTION_KEYS = [OLD]
    assert Channel.objects.get().destination == ADDRESS
