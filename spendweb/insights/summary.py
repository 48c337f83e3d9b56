"""What the earlier segments of a session pass on to the next one."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from msgspec import Struct

from spendweb.insights.calls import Call
from spendweb.insights.estimate import Shape

MOST_THREADS = 100  # A session may start any number of sub-agents, and the oldest have long finished.


class Thread(Struct):
    """The turns of the main agent, or of one sub-agent."""

    turns: int = 0
    tokens: int = 0
    resent_tokens: int = 0
    smallest_prompt: int = 0
    last_prompt: int = 0
    uses_cache: bool = False
    counts_writes: bool = False
    has_long_cache: bool = False
    last_with_cache_counts: Call | None = None

    def add(self, turns: Sequence[Call]) -> None:
        for turn in turns:
            prompt = turn.prompt
            self.smallest_prompt = min(self.smallest_prompt, prompt) if self.turns else prompt
            self.turns += 1
            self.tokens += prompt + turn.output
            self.resent_tokens += min(self.last_prompt, prompt)
            self.last_prompt = prompt
            if turn.has_cache_split:
                self.uses_cache |= turn.input < prompt
                self.counts_writes |= bool(turn.cache_write or turn.cache_write_long)


class MainTurns(Struct):
    count: int = 0
    first_prompt: int = 0
    last_prompt: int = 0
    growing_steps: int = 0
    growth_tokens: int = 0
    output_tokens: int = 0
    calls: dict[tuple[str, ...], int] = {}
    models: set[str] = set()

    def add(self, turns: Sequence[Call]) -> None:
        prompts = [self.last_prompt] * bool(self.count) + [turn.prompt for turn in turns]
        # A step on which the context shrank says nothing of its growth.
        steps = [after - before for before, after in pairwise(prompts) if after >= before]
        self.growing_steps += len(steps)
        self.growth_tokens += sum(steps)
        for turn in turns:
            self.first_prompt, self.last_prompt = self.first_prompt or turn.prompt, turn.prompt
            self.count += 1
            self.output_tokens += turn.output
            call = (turn.provider, turn.reported_model, turn.tier, turn.speed, turn.geo)
            self.calls[call] = self.calls.get(call, 0) + 1
            self.models.add(turn.model)

    @property
    def shape(self) -> Shape | None:
        if not self.growing_steps:
            return None
        growth = round(self.growth_tokens / self.growing_steps)
        return Shape(max(self.first_prompt - growth, 0), growth, self.count, round(self.output_tokens / self.count))


class RequestTime(Struct):
    """The time inside requests. Sub-agents run side by side, and each moment counts once."""

    seconds: float = 0
    counted_until: float = 0
    is_complete: bool = True  # Whether every turn had a duration.

    def add(self, calls: Sequence[Call]) -> None:
        self.is_complete &= all(call.duration_ms is not None for call in calls if call.is_turn)
        timed = ((call.occurred_at.timestamp(), call.duration_ms) for call in calls)
        for start, end in sorted((end - duration_ms / 1000, end) for end, duration_ms in timed if duration_ms):
            self.seconds += max(end - max(start, self.counted_until), 0)
            self.counted_until = max(self.counted_until, end)


class Summary(Struct):
    threads: dict[str, Thread]  # By sub-agent, the most recently used last.
    main_turns: MainTurns
    request_time: RequestTime
    branch: str = ""
    began_at: datetime | None = None

    @classmethod
    def empty(cls) -> "Summary":
        return cls({}, MainTurns(), RequestTime())

    def add(self, calls: Sequence[Call]) -> None:
        """Threads and the branch are updated by the code that measures them."""
        self.began_at = self.began_at or (calls[0].occurred_at if calls else None)
        self.main_turns.add([call for call in calls if call.is_turn and not call.subagent])
        self.request_time.add(calls)
        for subagent in [name for name in self.threads if name][:-MOST_THREADS]:
            del self.threads[subagent]
