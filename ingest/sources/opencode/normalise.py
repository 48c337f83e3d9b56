"""The reduced rows of OpenCode, or of a fork of it, as requests and a session."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from ingest.records import Billing, Channel, Counted, Mark, MarkKind, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.counts import how_counted, zeros_omitted
from ingest.sources.opencode.identity import join
from ingest.sources.opencode.rows import Message, Row, Session, Tokens
from ingest.sources.parts import Part
from ingest.sources.sessions import NO_TIME, Turns, count_skip, session_facts, subagent_label
from ingest.sources.values import client_figure, from_epoch_ms

# These providers need a plan. The store does not show a plan that is used under `anthropic` or `openai`.
_PLANS = ("github-copilot", "kimi-for-coding", "opencode-go", "-coding-plan", "-token-plan")
# Until this release, OpenCode stored the provider's own output count, which for most includes reasoning.
_REASONING_SPLIT_VERSION = (1, 3, 16)
_REASONING_SPLIT_MS = datetime(2026, 4, 6, tzinfo=UTC).timestamp() * 1000
_RELEASE = re.compile(r"(\d+)\.(\d+)\.(\d+)")
_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows, agent = Normalised(), _rows(part.rows), part.source
    own = next((row.session for row in rows if row.session), Session())
    session = part.session or own.parent_id or own.id
    turns = Turns(agent, found.marks)
    for message in (row.message for row in rows if row.message):
        created = message.time.created
        if created is None:
            if message.tokens:
                count_skip(found.skipped, NO_TIME)
            continue
        if message.role == "user":
            turns.prompt(None if _is_copy(message, own) or own.parent_id else from_epoch_ms(created))
        for request in _requests(part, message, created, own, session):
            found.observations.append(request)
            if request.purpose != "compaction":
                turns.reply(request)
            elif session and not request.copied and not own.parent_id:
                found.marks.append(Mark(agent, session, MarkKind.COMPACTION, request.occurred_at))
    turns.close()
    if session and found.observations:
        began_at = from_epoch_ms(own.time.created) if own.time.created else None
        found.sessions.append(
            session_facts(agent, session, part, found.observations, began_at, client_version=own.version)
        )
    return found


def _is_copy(message: Message, own: Session) -> bool:
    return (message.time.created or 0) < (own.time.created or 0)


def _requests(part: Part, message: Message, created: float, own: Session, session: str) -> Iterator[Observation]:
    agent, is_copy = part.source, _is_copy(message, own)
    provider = providers.provider(message.provider_id)
    on_plan = any(name in message.provider_id for name in _PLANS)
    completed_at = from_epoch_ms(max(message.time.completed or created, created))
    seen: Counter[str] = Counter()

    def key_of(*counts: int) -> str:
        """The store has no response id, and a fork gives its copies new ids."""
        return keys.personal(agent, round(created), message.provider_id, message.model_id, *counts)

    for step in message.steps or (message,):
        if not (tokens := step.tokens):
            continue
        with_reasoning = (tokens.output or 0) + tokens.reasoning
        output = (tokens.output or 0) if _has_reasoning_inside(tokens, message, own) else with_reasoning
        counts = (*tokens.prompt, output)
        counted = how_counted(tokens.input, tokens.output, sum(counts), zeros_omitted(part))
        if not counted or (counted is Counted.MISSING and not message.time.completed):  # It may still be running.
            continue
        key = key_of(*counts)
        seen[key] += 1
        by_counts = keys.in_hour(agent, completed_at, *counts) if is_copy else join(own.id, *counts, agent=agent)
        yield Observation(
            keys=(key if seen[key] == 1 else f"{key}:{seen[key]}",),
            former_keys=(key_of(*tokens.prompt, with_reasoning),)
            if output != with_reasoning and not tokens.total
            else (),
            joins=(by_counts,) if own.id else (),
            channel=Channel.TRANSCRIPT,
            agent=agent,
            occurred_at=completed_at,
            provider=provider,
            model=message.model_id or providers.UNKNOWN,
            input=tokens.input or 0,
            cache_read=tokens.cache.read,
            cache_write=tokens.cache.write,
            output=output,
            counted=counted,
            session=session,
            evidence=Billing.SUBSCRIPTION if on_plan else providers.sign_in(provider),
            subagent=subagent_label(message.mode, own.id) if own.parent_id else "",
            purpose="compaction" if message.mode == "compaction" else "",
            client_usd=client_figure(step.cost),
            copied=is_copy,
        )


def _has_reasoning_inside(tokens: Tokens, message: Message, own: Session) -> bool:
    if tokens.total:
        return tokens.total == sum(tokens.prompt) + (tokens.output or 0)
    if tokens.reasoning > (tokens.output or 0) or _reports_reasoning_apart(message):
        return False
    # A session keeps the version that created it. That says nothing of a fork's copies or of OpenCode 2's messages.
    is_early_message = (message.time.created or 0) < _REASONING_SPLIT_MS
    if _is_copy(message, own):
        return is_early_message
    release = _RELEASE.fullmatch(own.version)
    is_early_session = release is not None and tuple(map(int, release.groups())) < _REASONING_SPLIT_VERSION
    return is_early_session and (is_early_message or not message.v2)


def _reports_reasoning_apart(message: Message) -> bool:
    """Google's and xAI's own APIs do. Resellers answer in OpenAI's format, which does not."""
    if providers.provider(message.provider_id) in ("openrouter", "github-copilot"):
        return False
    return providers.provider_of_model(message.model_id) in ("google", "xai") or "google" in message.provider_id
