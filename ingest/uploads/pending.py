"""Work that is not in the figures yet."""

from django.db import connection

# One statement sees one moment, so work that turns into other work is never missed in between.
PENDING = """
SELECT (SELECT count(DISTINCT upload_id) FROM uploads_uploadchunk WHERE state = 'waiting')
    + (SELECT count(*) FROM book_repricing) + (SELECT count(*) FROM ledger_job)
"""


def pending_jobs() -> int:
    """Ask before running a report: 0 then means that the report holds everything that was acknowledged."""
    with connection.cursor() as cursor:
        cursor.execute(PENDING)
        return cursor.fetchone()[0]
