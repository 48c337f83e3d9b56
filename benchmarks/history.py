"""Made-up Claude Code transcripts: about 6.6 kB a request, with a line for each content block of a reply."""

import random
import string
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

MODEL = "claude-sonnet-4-6"
# Its rates in dollars per million tokens, kept apart from the price book so that the result can be checked.
RATES = {
    "input_tokens": "3",
    "cache_read_input_tokens": "0.3",
    "cache_creation_input_tokens": "6",
    "output_tokens": "15",
}
ALPHABET = string.ascii_letters + string.digits
FILLER = 'def total(rows):\n    return sum(row["usd"] for row in rows)  # made up\n' * 2000


class History:
    def __init__(self, home: Path, seed: int) -> None:
        self.home, self.random = home, random.Random(seed)
        self.requests, self.bytes, self.usd = 0, 0, Decimal(0)

    def add_sessions(self, requests: int) -> None:
        while self.requests < requests:
            self.add_session(min(requests - self.requests, self.random.randint(5, 110)))

    def add_session(self, requests: int) -> Path:
        session, folder = self._id(), f"/home/dev/project{self.random.randrange(12)}"
        path = self.home / ".claude/projects" / folder.replace("/", "-") / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        at = datetime(2026, 7, 1, tzinfo=UTC) + timedelta(minutes=self.random.randrange(30 * 24 * 60))
        common = {"isSidechain": False, "cwd": folder, "sessionId": session, "version": "2.1.358", "gitBranch": "main"}
        with path.open("wb") as file:
            for row in self._rows(requests):
                at += timedelta(milliseconds=self.random.randint(200, 6000))
                stamp = {
                    "parentUuid": self._id(),
                    "uuid": self._id(),
                    "timestamp": f"{at:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z",
                }
                self.bytes += file.write(msgspec.json.encode(common | row | stamp) + b"\n")
        return path

    def _rows(self, requests: int) -> Iterator[dict[str, Any]]:
        yield {"type": "user", "message": {"role": "user", "content": self._text(400)}}
        context = 0
        for _ in range(requests):
            written = self.random.randint(200, 4000)
            usage = dict(
                zip(RATES, (self.random.randint(1, 12), context, written, self.random.randint(9, 900)), strict=True)
            )
            self.usd += sum(Decimal(RATES[name]) * count for name, count in usage.items()) / 10**6
            self.requests += 1
            context = (context + written) % 160_000
            split = {"cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": written}}
            reply: dict[str, Any] = {"id": f"msg_01{self._issued(22)}", "type": "message", "role": "assistant"}
            # Real transcripts have this null, and ccusage takes twice as long over lines that have one.
            reply |= {"model": MODEL, "stop_reason": "tool_use", "stop_sequence": None}
            reply["usage"] = usage | split | {"service_tier": "standard"}
            request_id = f"req_011C{self._issued(20)}"
            for _ in range(self.random.choice((1, 2, 2, 3, 3))):
                content = [{"type": "text", "text": self._text(400)}]
                yield {"type": "assistant", "requestId": request_id, "message": reply | {"content": content}}
            result = self._text(1760)
            message = {"role": "user", "content": [{"type": "tool_result", "content": result}]}
            yield {"type": "user", "toolUseResult": {"stdout": result}, "message": message}

    def _id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def _issued(self, length: int) -> str:
        return "".join(self.random.choices(ALPHABET, k=length))

    def _text(self, mean_length: int) -> str:
        return FILLER[: int(self.random.expovariate(1 / mean_length))]
