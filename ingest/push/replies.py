"""What the client reads of the server's replies. Other fields are ignored, so a newer server still fits."""

from decimal import Decimal

from msgspec import Struct


class Person(Struct):
    email: str
    time_zone: str = "UTC"


class Release(Struct):
    version: str
    path: str
    sha256: str


class DeviceInfo(Struct):
    email: str
    sources: dict[str, tuple[int, int]]  # Those that the server reads, with the versions of allow-list and reader.
    checkpoint: int = 0
    organisation: str = ""
    billing: str = "unknown"  # What the access token declares.
    confirm_url: str | None = None  # Given while the device may only send.
    client: Release | None = None


class Authorization(Struct):
    device_code: str
    user_code: str
    verification_uri_complete: str
    expires_in: int
    interval: int = 5


class Grant(Struct):
    access_token: str


class Enrolled(Struct):
    token: str


class Accepted(Struct):
    id: str | int


class SkippedLines(Struct):
    reason: str
    count: int


class Receipt(Struct):
    state: str
    new: int | None = None
    updated: int | None = None
    duplicate: int | None = None
    someone_elses: int | None = None
    skipped: list[SkippedLines] = []
    error: str | None = None


class Priced(Struct):
    usd: Decimal
    tokens: int


class OnPlan(Struct):
    tokens: int
    list_value_usd: Decimal | None = None


class Unpriced(Struct):
    tokens: int


class SpendRow(Struct):
    requests: int
    measured: Priced
    estimated: Priced
    subscription: OnPlan
    unpriced: Unpriced
    day: str | None = None
    project: str | None = None
    model: str | None = None
    agent: str | None = None


class Spend(Struct):
    rows: list[SpendRow]
    totals: SpendRow
    pending_jobs: int = 0


class BranchCost(SpendRow, kw_only=True):
    branch: str
    scope: str
    number: int | None = None
    at_least: bool = False
    pending: bool = False
    models: list[SpendRow] = []


class Budget(Struct):
    name: str
    meter: str
    limit: Decimal
    used: Decimal | None
    state: str
    estimated: Decimal | None = None
    uncovered_tokens: int | None = None


class Headroom(Struct):
    usd: Decimal | None = None
    tokens: int | None = None


class BudgetCheck(Struct):
    allowed: bool
    valid_for_seconds: int = 0  # It is 0 once a budget is close to its limit.
    headroom: Headroom | None = None
    notice: str | None = None
    budgets: list[Budget] = []
    reason: str | None = None


class Estimate(Struct):
    usd: Decimal | None
    prefix: int
    growth: int
    turns: int
    output: int
    reason: str | None = None
    based_on_sessions: int | None = None
