"""Brings the database up to date before anything serves. One process, so Django loads once."""

import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import DatabaseError, OperationalError, connection

from spendweb.encryption import UnreadableSecret, check_keys
from spendweb.runner.programs import OLDEST_POSTGRES

PREPARE_LOCK = 0x5052455041


def prepare(*, demo: bool) -> None:
    django.setup()
    from ingest.uploads.recount import recount_changed_sources  # Its models need Django to be set up.

    with connection.cursor() as cursor:
        # Held until this process ends: two hosts may start at once.
        cursor.execute("SELECT pg_advisory_lock(%s), current_setting('server_version_num')::int", [PREPARE_LOCK])
        if cursor.fetchone()[1] < OLDEST_POSTGRES * 10_000:
            raise CommandError(f"SPENDWEB_DATABASE_URL must name PostgreSQL {OLDEST_POSTGRES} or newer.")
    _require_btree_gist()
    call_command("migrate", verbosity=0, interactive=False)
    check_keys()
    call_command("load_prices")
    recount_changed_sources()
    call_command("load_demo" if demo else "first_run")


def _require_btree_gist() -> None:
    """Asks first, since a managed Postgres may refuse `CREATE EXTENSION` even for one that is installed."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_extension WHERE extname = 'btree_gist'")
        if cursor.rowcount:
            return
        try:
            cursor.execute("CREATE EXTENSION btree_gist")
        except DatabaseError as error:
            raise CommandError(
                f"Spendweb needs the Postgres extension btree_gist, and Postgres said: {str(error).splitlines()[0]}\n"
                "Allow it in your provider's settings (on Azure, add it to azure.extensions), or ask the database's "
                "admin to run CREATE EXTENSION btree_gist. Then start Spendweb again."
            ) from None


if __name__ == "__main__":
    try:
        prepare(demo="--demo" in sys.argv)
    except (ImproperlyConfigured, CommandError, UnreadableSecret) as error:
        sys.exit(str(error))
    except OperationalError as error:
        sys.exit(f"Postgres cannot be used: {error}")
