"""Makes up agent sessions. A person's day is seeded by its number, so every load tells the same story."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from random import Random
from uuid import UUID

from spendweb.demo import company
from spendweb.demo.company import Calendar, Member

SHARED_PREFIX_TOKENS = 14_000  # The agent's own prompt, which other sessions keep in the cache.
SUMMARY_TOKENS = 9_000
MOST_REQUESTS = 220
TASKS_DAY, TASK_SHARE = -35, 0.55  # From when outcomes are reported, and for what share of the sessions.
WEEKDAY_PACE = (1.0, 1.1, 1.1, 1.05, 0.8, 0.07, 0.05)
SOLVE_RATES = {company.SONNET: 0.55, company.OPUS: 0.8, company.NEW_OPUS: 0.85, company.GPT: 0.45, company.BIG_GPT: 0.7}
TOPICS = ("retry-logic", "flaky-test", "upgrade-deps", "pagination", "rate-limits", "slow-query", "error-messages")


@dataclass(slots=True)
class Call:
    id: str
    at: datetime
    model: str
    cached: int
    fresh: int  # The rest of the prompt.
    output: int
    subagent: str = ""
    prompted_at: datetime | None = None  # Set on the first call of a turn.
    follows_compaction: bool = False
    is_cut_short: bool = False


@dataclass
class Session:
    id: str
    member: Member
    project: str
    branch: str
    on_plan: bool = False
    is_fast: bool = False
    task: str = ""  # Set where its outcome is reported.
    solved: bool = False
    calls: list[Call] = field(default_factory=list)

    @property
    def ended_at(self) -> datetime:
        return self.calls[-1].at

    @property
    def folder(self) -> str:
        return f"/home/{self.member.handle}/code/{self.project}"

    @property
    def remote(self) -> str:
        return f"{company.REMOTE}/{self.project}"


def sessions_on(day: int, member: Member, calendar: Calendar) -> Iterator[Session]:
    if day < member.joins or member.is_silent_on(day):
        return
    dice = Random(f"{member.email} {day}")
    adoption = min(1, 1 + (day - 2 * company.LAST_MONDAY) / 90)  # Use grew until two weeks ago.
    is_nightly = member is company.FIXER
    count = 1 if is_nightly else int(member.pace * WEEKDAY_PACE[day % 7] * adoption + dice.random())
    projects = ("checkout", "storefront", "api-gateway") if member.is_bot else company.PROJECTS[member.team_on(day)]
    failed = None
    for number in range(count):
        hour = 2 if is_nightly else 8.5 + 8 * (number + dice.random()) / count
        start = calendar.midnight(day, member.zone).astimezone(UTC) + timedelta(hours=hour)
        project = projects[int(dice.triangular(0, len(projects), 0))]
        branch = "main" if dice.random() < 0.15 else f"{member.handle}/{Random(day // 3 + number).choice(TOPICS)}"
        is_fast = dice.random() < member.fast_chance
        session = Session(_uuid(dice), member, project, branch, member.is_on_plan(day), is_fast)
        requests = min(MOST_REQUESTS, 3 + int(member.usual_requests * dice.lognormvariate(0, 0.55)))
        model = member.model_on(day)
        _Agent(session, dice, start, model).work(requests)
        if failed:  # Another attempt at the same task.
            session.project, session.branch, session.task = failed.project, failed.branch, failed.task
        elif day >= TASKS_DAY and model in SOLVE_RATES and not member.is_bot and dice.random() < TASK_SHARE:
            ticket = 100 * (day - company.FIRST_DAY) + 4 * company.MEMBERS.index(member) + number
            session.task, session.branch = f"{project}#{ticket}", f"{member.handle}/{ticket}-{dice.choice(TOPICS)}"
        session.solved = bool(session.task) and dice.random() < SOLVE_RATES[model]
        failed = session if session.task and not session.solved else None
        yield session


def runaway(calendar: Calendar) -> Session:
    """The bot loops on one failing test, until just before the demo is first opened."""
    dice = Random("runaway")
    session = Session(
        _uuid(dice), replace(company.FIXER, compacts_at_tokens=950_000), "payments", "test-fixer/flaky-test"
    )
    _Agent(session, dice, calendar.began_at, company.OPUS, step_seconds=6).work(420)
    earlier = session.ended_at - calendar.began_at + timedelta(minutes=4)
    for call in session.calls:
        call.at -= earlier
        call.prompted_at = call.prompted_at and call.prompted_at - earlier
    return session


def _uuid(dice: Random) -> str:
    return str(UUID(int=dice.getrandbits(128), version=4))


@dataclass
class _Agent:
    """Sends its whole history with each call. What it sent before is cached, until a break or a switch of model."""

    session: Session
    dice: Random
    at: datetime
    model: str
    step_seconds: int = 14
    subagent: str = ""
    context: int = 0
    cached: int = SHARED_PREFIX_TOKENS

    def work(self, requests: int) -> None:
        member, dice, calls = self.session.member, self.dice, self.session.calls
        self.context = int(member.prefix_tokens * dice.uniform(0.9, 1.2))
        while len(calls) < requests:
            if calls:
                self._wait_for_prompt()
            prompted_at = self.at
            self._call().prompted_at = prompted_at
            if member.agent == company.CLAUDE and not member.is_bot and dice.random() < 0.09:
                self._delegate()
            for _ in range(requests if member.is_bot else dice.randint(2, 12)):
                self._call()

    def _wait_for_prompt(self) -> None:
        member, dice = self.session.member, self.dice
        pause = timedelta(seconds=dice.uniform(20, 200))
        if dice.random() < member.break_chance:
            pause = timedelta(minutes=dice.uniform(7, 45))
            if not self.session.on_plan:  # A plan's cache lasts an hour.
                self.cached = 0
        elif member.agent == company.CLAUDE and dice.random() < member.switch_chance:
            self.model, self.cached = company.SONNET if self.model == company.OPUS else company.OPUS, 0
        self.at += pause

    def _delegate(self) -> None:
        name = f"{self.dice.getrandbits(32):08x}"
        helper = _Agent(self.session, self.dice, self.at, company.HAIKU, 5, name, 18_000)
        for _ in range(self.dice.randint(5, 12)):
            helper._call()
        self.at = helper.at

    def _call(self) -> Call:
        dice, member = self.dice, self.session.member
        is_full = self.context > member.compacts_at_tokens
        if is_full:
            self.context, self.cached = member.prefix_tokens + SUMMARY_TOKENS, SHARED_PREFIX_TOKENS
        self.context += int(900 * dice.lognormvariate(0, 1))  # A tool's result.
        self.at += timedelta(seconds=self.step_seconds * (0.3 + 1.4 * dice.random()))
        if not member.caches:
            self.cached = 0
        output = int(180 + 2400 * dice.random() ** 3)
        call = Call(
            f"{dice.getrandbits(96):024x}",
            self.at,
            self.model,
            self.cached,
            self.context - self.cached,
            output,
            self.subagent,
            follows_compaction=is_full,
            is_cut_short=dice.random() < 0.012,
        )
        self.session.calls.append(call)
        self.cached = self.context
        self.context += output
        return call
