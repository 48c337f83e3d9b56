"""Each finding in words: what it is, what its amount means, its evidence, and one thing to do."""

from dataclasses import dataclass, replace
from decimal import Decimal

from spendweb.insights import session_metrics
from spendweb.insights.models import Kind
from spendweb.insights.other_rates import FlatError
from spendweb.reports.figures import Figures
from spendweb.reports.wording import percent, rate, tokens, usd

SAME_TOKENS = "This prices the same tokens at other rates. Another model may need more tokens, or solve fewer tasks."


@dataclass(frozen=True)
class Words:
    title: str
    meaning: str  # Of the amount.
    evidence: str
    action: str


_LONG, _PREFIX = (f"{count:,}" for count in (session_metrics.LONG_CONTEXT_TOKENS, session_metrics.LARGE_PREFIX_TOKENS))
SAVINGS = {
    Kind.UNCACHED: Words(
        "Context is sent again with no cache",
        "extra",
        "{requests} sent {tokens} tokens again within minutes, in sessions that never used the cache.",
        "Turn on prompt caching in these agents, and check that no gateway strips it.",
    ),
    Kind.IDLE: Words(
        "The cache expired during pauses",
        "extra",
        "{requests} came after a pause longer than the cache lasts, and paid for {tokens} tokens again.",
        "Compact or finish a session before a long break, and start a new one afterwards.",
    ),
    Kind.SWITCH: Words(
        "Changing the model lost the cache",
        "extra",
        "{requests} went to another model than the one before, and paid for {tokens} tokens again.",
        "Choose the model at the start of a session, or give the side task to a sub-agent.",
    ),
    Kind.LONGER_CACHE: Words(
        "Sessions with pauses would gain from the longer cache lifetime",
        "to be saved",
        "Over {requests} on the short lifetime, the longer one would have avoided writing {tokens} tokens again.",
        "Use the longer lifetime (1 hour at Anthropic) for these agents.",
    ),
    Kind.SHORTER_CACHE: Words(
        "Sessions without pauses would gain from the shorter cache lifetime",
        "to be saved",
        "{requests} wrote {tokens} tokens at the long lifetime’s rate, with too few pauses to make up for it.",
        "Use the shorter lifetime (5 minutes at Anthropic) for these agents.",
    ),
    Kind.LONG_SESSION: Words(
        "Long sessions mostly resend old context",
        "spent on old context",
        f"In sessions of {session_metrics.LONG_SESSION_TURNS} turns or more, {{requests}} sent {{tokens}} tokens "
        f"again, counting only the part of each prompt above {_LONG}.",
        "Start a new session for each task, or compact sooner.",
    ),
    Kind.PREFIX: Words(
        "Sessions start with a large prompt",
        "for the excess",
        f"In sessions whose every prompt was over {_PREFIX} tokens, {{requests}} carried {{tokens}} tokens of excess.",
        "Trim instruction files, and switch off the tools and MCP servers that go unused.",
    ),
    Kind.BAND: Words(
        "Long prompts were charged a higher price",
        "extra",
        "{requests} ({tokens} tokens) passed the prompt size from which the whole request costs more.",
        "Set the agent to compact below the model’s threshold, which its page under Prices gives.",
    ),
    Kind.FAST: Words(
        "Fast mode cost extra",
        "extra",
        "{requests} ({tokens} tokens) ran in fast or priority mode.",
        "Keep fast mode for work that somebody is waiting on.",
    ),
}


def saving(kind: Kind, amount: Figures, longer_cache: Figures | None) -> Words:
    requests = f"{amount.requests:,} request{'' if amount.requests == 1 else 's'}"
    evidence = SAVINGS[kind].evidence.format(requests=requests, tokens=tokens(amount.tokens))
    if longer_cache and (net := longer_cache.spend_usd or longer_cache.subscription_list_value_usd):
        basis = "For pay-per-use usage" if longer_cache.spend_usd else "At list prices"
        evidence += (
            f" {basis}, the longer cache lifetime would have been {'cheaper' if net > 0 else 'even more expensive'}."
        )
    return replace(SAVINGS[kind], evidence=evidence)


def cache(usage: Figures, amount: Figures) -> Words:
    pays = amount.spend_usd >= 0
    return Words(
        f"{percent(usage.cache_read / usage.prompt_tokens)} of prompt tokens came from the cache",
        "saved by caching" if pays else "lost, as cache writes cost more than reads saved",
        f"{tokens(usage.cache_read)} of {tokens(usage.prompt_tokens)} prompt tokens were read from the cache, "
        "counting only requests that report cache use.",
        "Keep the start of each prompt unchanged, and look into any fall in this share."
        if pays
        else "Stop caching prompts that are sent only once.",
    )


def other_model(model: str, as_run: Figures, other: Figures) -> Words:
    return Words(
        f"The same tokens would cost {percent(1 - other.spend_usd / as_run.spend_usd)} less on {model}",
        "less",
        SAME_TOKENS,
        f"Try {model} on some real tasks, and compare the cost per solved task.",
    )


def flat_rate(error: FlatError) -> Words:
    flat = error.rate
    whose = f" (the list rates of {flat.model})" if flat.model else ""
    return Words(
        f"Other tools that use one flat rate would show {factor(error.factor)} this cost",
        "difference",
        f"A tool that prices every token at {rate(flat.input_usd_per_mtok)} per million input tokens and "
        f"{rate(flat.output_usd_per_mtok)} per million output tokens{whose} would show {usd(error.flat_usd)} "
        f"instead of {usd(error.real.spend_usd)}.",
        f"In a tool that counts at this rate, set limits to {factor(error.factor)} what you mean to spend.",
    )


def factor(ratio: Decimal) -> str:
    return f"{ratio:,.{1 if ratio >= 2 else 2}f}×"
