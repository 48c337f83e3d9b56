from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.utils import timezone

from spendweb.accounts import people, tokens
from spendweb.accounts.models import Role


class Command(BaseCommand):
    help = "Print a new API token. The person is created if new, and given the role if it includes their own."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--email", required=True)
        parser.add_argument("--role", choices=Role.values, default=Role.MEMBER.value)

    def handle(self, *args: Any, email: str, role: str, **options: Any) -> None:
        try:
            with transaction.atomic():
                user = people.find_or_create(email, role=role)
                if Role(role).includes(user.role):
                    people.update(user, actor=None, role=role)
                token, secret = tokens.issue(user, now=timezone.now(), role=role, name="Command line")
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(f"New {token.kind} token for {user}. It is shown only now:\n{secret}")
