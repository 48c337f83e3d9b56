"""The allow-list of Codex's rollouts."""

from ingest.sources.values import Allowed, Branch, Count, EpochSeconds, Id, Minutes, Model, Percent, Time, Total, Word

VERSION = 2


class Usage(Allowed):
    input_tokens: Count | None = None
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count | None = None
    reasoning_output_tokens: Count = 0

    @property
    def prompt(self) -> int:
        return self.input_tokens or 0

    @property
    def output(self) -> int:
        return self.output_tokens or 0


class RunningUsage(Allowed):
    input_tokens: Total = 0
    cached_input_tokens: Total = 0
    output_tokens: Total = 0
    reasoning_output_tokens: Total = 0


class Info(Allowed):
    total_token_usage: RunningUsage | None = None
    last_token_usage: Usage | None = None


class Window(Allowed):
    used_percent: Percent = 0.0
    window_minutes: Minutes | None = None
    resets_at: EpochSeconds | None = None
    resets_in_seconds: EpochSeconds | None = None


class RateLimits(Allowed):
    limit_id: Word | None = None
    plan_type: Word | None = None
    primary: Window | None = None
    secondary: Window | None = None


class Settings(Allowed):
    model: Model | None = None
    model_provider_id: Word | None = None
    service_tier: Word | None = None


class Thread(Allowed):
    """The fields of a `session_meta` row."""

    id: Id = ""
    session_id: Id = ""
    forked_from_id: Id = ""
    parent_thread_id: Id = ""
    agent_role: Word = ""
    cli_version: Word = ""
    model_provider: Word = ""
    branch: Branch = ""
    has_account: bool = False  # It has a `creator_account_id`, which is not sent.


class Fields(Allowed):
    model: Model | None = None
    turn_id: Id | None = None
    thread_id: Id | None = None
    response_id: Id | None = None
    compaction_response_id: Id | None = None
    usage: Usage | None = None
    info: Info | None = None
    rate_limits: RateLimits | None = None
    thread_settings: Settings | None = None


class Row(Fields):
    """A row with its payload's fields at the top level. For an `event_msg`, `type` is the event's own type."""

    type: Word = ""
    timestamp: Time | None = None
    thread: Thread | None = None
    inherited: bool = False  # It may have been copied from the parent when this file was made.
