"""Decides which rows of Claude Code's transcripts are one request.

An id that Anthropic issued is enough. A relay's id is not, because some relays give every reply the same one.
"""

from collections.abc import Sequence

from ingest.sources import keys
from ingest.sources.claude_code.identity import AGENT, join
from ingest.sources.claude_code.rows import Context, Message, Row
from ingest.sources.keys import REQUEST, RESPONSE

Keys = tuple[str, ...]

MAX_EARLIER_KEYS = 16
_ID_LENGTH = 28  # Of Anthropic's message and request ids.
_CLOUD_ID_STARTS = ("msg_bdrk_01", "msg_vrtx_01")


class RequestKeys:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._reused = _reused_ids(rows)
        self._replaced: set[tuple[str, str]] = set()
        self._unfinished: dict[tuple[str, str, str], tuple[Keys, Keys]] = {}

    def prompt(self) -> None:
        """A reply that is still unfinished at the next prompt was a call of its own."""
        self._unfinished.clear()

    def of(
        self, row: Row, message: Message, context: Context, session: str, prompt: tuple[int, int, int]
    ) -> tuple[Keys, Keys, Keys]:
        """A reply's keys, its joins, and the keys that version 1 of the reader gave it."""
        message_id, request_id = message.id, row.request_id
        by_counts = join(session, *prompt)
        # The request id alone is no key: a side question repeats a reply under the id of another request.
        if message_id and request_id and _is_anthropics(message_id, request_id) and message_id not in self._reused:
            return (RESPONSE + message_id,), (REQUEST + request_id, by_counts), ()
        time = row.timestamp.timestamp() if row.timestamp else 0
        if not message_id:
            return (keys.request(request_id) if request_id else f"{by_counts}:{time}",), (by_counts,), ()
        response, counts = keys.response(message_id), ":".join(map(str, prompt))
        as_copied = f"{response}:{counts}:{time}"  # A fork's copy keeps the time and the counts.
        is_reused = message_id in self._reused
        # A gateway's record of the call has the message id as its key. A reused id would pair it with the wrong call.
        joins: Keys = (by_counts,) if is_reused else (response, by_counts)
        if request_id:
            in_session = () if is_reused else (keys.in_session(AGENT, session, message_id),)
            # Version 1 stored all replies with one id as one request, and it is enough for the first to replace it.
            former: Keys = () if is_reused and (session, message_id) in self._replaced else (response,)
            self._replaced.add((session, message_id))
            return (f"{response}:{request_id}", as_copied, *in_session), (keys.request(request_id), *joins), former
        # An opening row without a prompt count looks like every other one, so only its time tells it apart.
        in_session = (keys.in_session(AGENT, session, message_id, counts),) if any(prompt) else ()
        own, former = (as_copied, *in_session), (f"{response}:{counts}",)
        # A proxy may open the stream with its own estimate of the prompt. The final row then takes over its keys.
        reply = session, context.agent_id, message_id
        earlier, earlier_former = self._unfinished.pop(reply, ((), ()))
        if message.stop_reason:
            return _distinct(own + earlier), joins, _distinct(former + earlier_former)
        self._unfinished[reply] = (own + earlier)[:MAX_EARLIER_KEYS], (former + earlier_former)[:MAX_EARLIER_KEYS]
        return own, joins, former


def _is_anthropics(message_id: str, request_id: str) -> bool:
    if len(message_id) == _ID_LENGTH == len(request_id):
        return message_id.startswith("msg_01") and request_id.startswith("req_01")
    return len(message_id) > _ID_LENGTH and message_id.startswith(_CLOUD_ID_STARTS)


def _reused_ids(rows: Sequence[Row]) -> set[str]:
    """The message ids that one agent got for more than one request."""
    reused: set[str] = set()
    message_ids = [row.message.id for row in rows if row.message]
    if len(set(message_ids)) == len(message_ids):  # The usual case.
        return reused
    by_agent: dict[tuple[bool, str], dict[str, object]] = {}
    first_calls: dict[str, object] = {}
    for row in rows:
        if (message := row.message) and message.id and (usage := message.usage):
            if row.request_id or message.stop_reason:
                call = row.request_id or (usage.input_tokens, usage.cache_read_input_tokens)
                if first_calls.setdefault(message.id, call) != call:
                    reused.add(message.id)
        elif row.context:
            first_calls = by_agent.setdefault((row.context.is_sidechain, row.context.agent_id), {})
    return reused


def _distinct(names: Keys) -> Keys:
    return tuple(dict.fromkeys(names))
