from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from ingest.ledger.models import Job
from ingest.ledger.partitions import partition

MOST = 64  # A query by time or by person looks into each one.


class Command(BaseCommand):
    help = "Split the requests and their keys into partitions. Uploads wait until it has copied both tables."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--partitions", type=int, default=16)

    def handle(self, *args: Any, partitions: int, **options: Any) -> None:
        if not 2 <= partitions <= MOST:
            raise CommandError(f"Choose between 2 and {MOST} partitions.")
        if Job.objects.filter(kind=Job.Kind.UPGRADE).exists():
            raise CommandError("The upgrade is still running. Try again when the System page no longer shows it.")
        partition(partitions)
        self.stdout.write(f"The requests and their keys are each in {partitions} partitions.")
