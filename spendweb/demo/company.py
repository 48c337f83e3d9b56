"""Who works at the made-up organisation, and how. Day 0 is the Monday of the week of the first load."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

NAME = "Example Outfitters (made up)"
ZONE = "Europe/London"
REMOTE = "git.example.com/shop"
FIRST_DAY = -17 * 7  # Enough for a forecast, and for checking it against past months.
LAST_MONDAY = -7

CLAUDE, CODEX, GEMINI, PI = "claude-code", "codex", "gemini-cli", "pi"
HAIKU, SONNET, OPUS, NEW_OPUS = "claude-haiku-4-5", "claude-sonnet-5", "claude-opus-5", "claude-opus-5-5"
GPT, BIG_GPT, GEMINI_PRO = "gpt-6-sol", "gpt-5.6-sol", "gemini-3.1-pro-preview"
GATEWAY, GATEWAY_MODEL, NEW_GATEWAY_MODEL = "example-gateway", "support-small", "support-large-v2"
BERLIN, INDIA, EAST, WEST = "Europe/Berlin", "Asia/Kolkata", "America/New_York", "America/Los_Angeles"
STANDARD, PREMIUM, BUSINESS = "Claude Team Standard", "Claude Team Premium", "ChatGPT Business"

PROJECTS = {
    "Checkout": ("checkout", "payments", "storefront"),
    "Platform": ("infrastructure", "api-gateway", "build-tools"),
    "Mobile": ("ios-app", "android-app", "design-system"),
    "Data": ("warehouse", "search"),
    "Support": ("help-centre", "storefront"),
}


@dataclass(frozen=True)
class Calendar:
    began_at: datetime

    @property
    def monday(self) -> date:
        first = self.began_at.astimezone(ZoneInfo(ZONE)).date()
        return first - timedelta(days=first.weekday())

    def midnight(self, day: int, zone: str = ZONE) -> datetime:
        return datetime.combine(self.monday + timedelta(days=day), time(), ZoneInfo(zone))

    def day_of(self, at: datetime) -> int:
        return (at.astimezone(ZoneInfo(ZONE)).date() - self.monday).days


@dataclass(frozen=True)
class Member:
    name: str
    team: str
    agent: str
    model: str
    pace: float  # Sessions on a working day.
    zone: str = ZONE
    role: str = "member"
    plan: str = ""  # Of their seat. Without one they pay by the token.
    is_bot: bool = False

    # Habits.
    prefix_tokens: int = 23_000
    compacts_at_tokens: int = 200_000
    usual_requests: int = 40
    break_chance: float = 0.07  # Before each prompt.
    switch_chance: float = 0.004
    fast_chance: float = 0.0
    caches: bool = True
    sends_telemetry: bool = False
    tells_billing: bool = True

    # What happens to them, and on which day.
    joins: int = FIRST_DAY
    goes_silent: int | None = None
    takes_up: tuple[int, str] | None = None  # A model.
    transfers: tuple[int, str] | None = None  # To a team.
    leaves_key_set: int | None = None

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", "-") if self.is_bot else self.name.split()[0].lower()

    @property
    def email(self) -> str:
        return f"{self.handle}@example.com"

    def model_on(self, day: int) -> str:
        return self.takes_up[1] if self.takes_up and day >= self.takes_up[0] else self.model

    def team_on(self, day: int) -> str:
        return self.transfers[1] if self.transfers and day >= self.transfers[0] else self.team

    def is_silent_on(self, day: int) -> bool:
        return self.goes_silent is not None and day >= self.goes_silent

    def is_on_plan(self, day: int) -> bool:
        return bool(self.plan) and (self.leaves_key_set is None or day < self.leaves_key_set)


_MOVES_TO_OPUS = (LAST_MONDAY, OPUS)

ADMIN = Member("Ada Example", "Platform", CLAUDE, NEW_OPUS, 1.2, role="admin", sends_telemetry=True)
FIXER = Member("Test Fixer", "Platform", CLAUDE, SONNET, 1, is_bot=True, usual_requests=45)
REVIEWER = Member("Review Bot", "Platform", CODEX, GPT, 2.5, is_bot=True, usual_requests=8, caches=False)
ASSISTANT = Member("Help Assistant", "Support", "help-assistant", GATEWAY_MODEL, 0, is_bot=True)

MEMBERS = (
    Member("Bo Sample", "Checkout", CLAUDE, SONNET, 1.9, role="lead", takes_up=_MOVES_TO_OPUS, sends_telemetry=True),
    Member("Cleo Placeholder", "Checkout", CLAUDE, SONNET, 2.4, BERLIN, takes_up=_MOVES_TO_OPUS, sends_telemetry=True),
    Member("Dev Madeup", "Checkout", CLAUDE, SONNET, 2.0, INDIA, takes_up=_MOVES_TO_OPUS),
    Member("Edie Fictional", "Checkout", CLAUDE, SONNET, 1.6, EAST, takes_up=_MOVES_TO_OPUS, break_chance=0.4),
    Member("Finn Pretend", "Checkout", CODEX, GPT, 1.2, plan=BUSINESS),
    Member("Gia Invented", "Mobile", CLAUDE, SONNET, 1.3, BERLIN, transfers=(-35, "Checkout"), takes_up=_MOVES_TO_OPUS),
    ADMIN,
    Member("Hal Notreal", "Platform", CLAUDE, OPUS, 0.9, WEST, compacts_at_tokens=700_000, usual_requests=85),
    Member("Ines Imaginary", "Platform", CLAUDE, NEW_OPUS, 1.3, BERLIN, fast_chance=0.9),
    Member("Jo Specimen", "Platform", CODEX, BIG_GPT, 0.8, EAST, compacts_at_tokens=600_000, usual_requests=85),
    Member("Kit Standin", "Platform", CLAUDE, OPUS, 2.2, plan=PREMIUM, leaves_key_set=-3),
    Member("Lena Mockup", "Platform", PI, f"anthropic/{SONNET}", 1.2, BERLIN),
    Member("Milo Makebelieve", "Mobile", CLAUDE, OPUS, 2.0, WEST, role="lead", plan=PREMIUM),
    Member("Nia Notional", "Mobile", CLAUDE, SONNET, 1.1, EAST),
    Member("Otto Unreal", "Mobile", CLAUDE, SONNET, 0.4, BERLIN, plan=PREMIUM),
    Member("Pia Phantom", "Mobile", CODEX, BIG_GPT, 1.3, INDIA, plan=BUSINESS),
    Member("Quinn Fable", "Mobile", CODEX, GPT, 1.0, goes_silent=-9),
    Member("Ravi Figment", "Data", GEMINI, GEMINI_PRO, 1.3, INDIA, role="lead", compacts_at_tokens=500_000),
    Member("Sol Storybook", "Data", CLAUDE, SONNET, 1.3, WEST, switch_chance=0.25),
    Member("Tess Template", "Data", CLAUDE, SONNET, 1.2, prefix_tokens=85_000),
    Member("Uma Hypothetical", "Data", CODEX, GPT, 1.1, EAST, joins=-21, tells_billing=False),
    Member("Vik Virtual", "Data", CODEX, GPT, 1.0, BERLIN),
    Member("Wren Whimsy", "Support", CLAUDE, SONNET, 0.7, plan=STANDARD),
    Member("Yuki Yarn", "Support", PI, f"anthropic/{SONNET}", 0.6, WEST),
    Member("Zed Nobody", "Support", CLAUDE, SONNET, 0, role="lead", plan=PREMIUM),
    FIXER,
    REVIEWER,
    ASSISTANT,
)
