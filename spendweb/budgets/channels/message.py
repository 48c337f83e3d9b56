"""What every transport is given, and the error that it raises."""

from dataclasses import dataclass, field

from django.conf import settings

TIMEOUT_SECONDS = 5


class NotSent(Exception):
    """Its text is stored and shown, so it never quotes a URL or a reply."""


@dataclass(frozen=True)
class Message:
    id: str  # The same on every attempt.
    kind: str
    at: str
    title: str
    body: str
    path: str
    facts: dict[str, object] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return settings.PUBLIC_URL + self.path


def refusal(status: int) -> NotSent:
    advice = {3: " Redirects are not followed, so enter the final URL.", 4: " Check the channel's URL."}
    return NotSent(f"The server answered {status}.{'' if status == 429 else advice.get(status // 100, '')}")
