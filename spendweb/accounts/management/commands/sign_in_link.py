from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from spendweb.accounts import addresses, links, two_factor


class Command(BaseCommand):
    help = "Print a one-time link at which a person chooses a new password. Use it when no admin can sign in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--email", required=True)
        parser.add_argument("--remove-totp", action="store_true", help="also turn off their two-factor authentication")

    def handle(self, *args: Any, email: str, remove_totp: bool, **options: Any) -> None:
        try:
            user = addresses.owner_of(email)
            if user is None:
                raise CommandError(f"Nobody has the address {email}.")
            link = links.password_link(user, now=timezone.now(), actor=None)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        if remove_totp:
            two_factor.remove(user, actor=None)
        self.stdout.write(link)
