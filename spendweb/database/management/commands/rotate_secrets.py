from typing import Any

from django.core.management import BaseCommand, CommandError

from spendweb import encryption


class Command(BaseCommand):
    help = "Encrypt every stored secret with the first key of SPENDWEB_ENCRYPTION_KEYS."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            count = encryption.rotate()
        except encryption.UnreadableSecret as error:
            raise CommandError(error) from None
        self.stdout.write(f"Encrypted {count} secrets with the newest key. You can now remove the older keys.")
