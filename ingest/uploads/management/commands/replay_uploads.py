from typing import Any

from django.core.management import BaseCommand, CommandParser

from ingest.sources.registry import SOURCES
from ingest.uploads.jobs import run_waiting_jobs
from ingest.uploads.pending import pending_jobs
from ingest.uploads.recount import start_recount


class Command(BaseCommand):
    help = "Count the kept uploads again. An upgrade does this by itself for each source whose reader has changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--source", choices=sorted(SOURCES), help="only uploads that hold this source")

    def handle(self, *args: Any, source: str | None, **options: Any) -> None:
        chunks = start_recount([source] if source else SOURCES)
        run_waiting_jobs()
        rest = " The workers are finishing it; the System page shows their progress." if pending_jobs() else ""
        self.stdout.write(f"The recount covers {chunks:,} upload chunks.{rest}")
