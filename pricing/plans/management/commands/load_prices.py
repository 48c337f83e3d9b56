from typing import Any

from django.core.management.base import BaseCommand
from django.db import transaction

from pricing.book.editions import current_edition, load_shipped
from pricing.plans.defaults import add_example_plans


class Command(BaseCommand):
    help = "Load the built-in price list, unless it or a newer one is loaded, and the example plans the first time."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():
            if current_edition() is None:
                add_example_plans()
            counts = load_shipped()
        if counts and options["verbosity"]:
            summary = ", ".join(f"{count:,} rows {what}" for what, count in counts.items())
            self.stdout.write(f"Loaded the price list of {current_edition()}: {summary}.")
