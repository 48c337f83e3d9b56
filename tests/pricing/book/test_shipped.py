"""The shipped book against amounts worked out from the providers' published rates."""

from decimal import Decimal

import pytest

from pricing.book import bookfile
from pricing.book.editions import shipped_content
from pricing.book.limits import max_prompt_tokens
from pricing.book.models import Alias, Card
from pricing.engine import rows as engine
from pricing.engine.book import Book
from pricing.engine.suggestions import closest_model
from pricing.engine.tariff import Doubt, Gap, Usage
from tests.support.pricing import at

EVERY_CLASS = Usage(2_000, 50_000, 4_000, 1_000, 600)
CACHED = Usage(20_000, 60_000, output=2_000)
WRITING = Usage(20_000, 60_000, 10_000, output=2_000)
LONG = Usage(250_000, 50_000, output=2_000)
SONNET_45 = "anthropic.claude-sonnet-4-5-20250929-v1:0"


@pytest.fixture(scope="module")
def rows():
    """Reading checks every row, as it would an uploaded book's."""
    return bookfile.read(shipped_content())[1]


@pytest.fixture(scope="module")
def book(rows):
    structs = ((getattr(engine, type(row).__name__), row) for row in rows)
    return Book(struct(**{name: getattr(row, name) for name in struct.__struct_fields__}) for struct, row in structs)


def test_every_alias_leads_to_a_model_with_cards(rows):
    models = {(row.provider, row.model) for row in rows if isinstance(row, Card)}
    assert {(row.provider, row.model) for row in rows if isinstance(row, Alias)} <= models


@pytest.mark.parametrize(
    ("call", "when", "counts", "expected"),
    [
        # 2,000×3 + 50,000×0.3 + 4,000×3.75 + 1,000×6 + 600×15 = 51,000 millionths.
        ("anthropic claude-sonnet-4-6[1m]", "2026-06-12", EVERY_CLASS, "0.051"),
        ("anthropic claude-sonnet-4-6 tier=batch", "2026-02-20", EVERY_CLASS, "0.0255"),
        ("anthropic claude-sonnet-4-6 geo=us", "2026-06-12", EVERY_CLASS, "0.0561"),
        ("anthropic claude-sonnet-4-5-20250929 geo=us", "2026-06-12", EVERY_CLASS, "0.051"),
        ("anthropic claude-sonnet-4-6 tier=priority", "2026-06-12", EVERY_CLASS, Gap.TIER),
        (f"bedrock global.{SONNET_45}", "2026-06-12", EVERY_CLASS, "0.051"),
        (f"aws.bedrock eu.{SONNET_45}", "2026-06-12", EVERY_CLASS, "0.0561"),
        (f"bedrock us-gov.{SONNET_45}", "2026-06-12", EVERY_CLASS, "0.0612"),
        ("bedrock us.anthropic.claude-sonnet-4-20250514-v1:0", "2026-06-12", EVERY_CLASS, "0.051"),
        ("vertex claude-sonnet-4-5@20250929", "2026-06-12", EVERY_CLASS, "0.051"),
        ("vertex claude-sonnet-4-6@default geo=europe-west1", "2026-06-12", EVERY_CLASS, "0.0561"),
        ("openrouter anthropic/claude-4.6-sonnet-20260217", "2026-06-12", EVERY_CLASS, "0.051"),
        # Opus 4.7 is 5/3 of that, and six times as much in fast mode while that was on sale.
        ("anthropic claude-opus-4-7 speed=fast", "2026-07-23", EVERY_CLASS, "0.51"),
        ("anthropic claude-opus-4-7 speed=fast", "2026-07-25", EVERY_CLASS, Gap.DATE),
        ("anthropic claude-opus-5 speed=fast geo=us", "2026-09-01", EVERY_CLASS, "0.187"),
        ("anthropic claude-opus-5 speed=fast tier=batch", "2026-09-01", EVERY_CLASS, Gap.TIER),
        # 20,000×2 + 60,000×0.2 + 2,000×10, and then with reads at 0.1.
        ("anthropic claude-sonnet-5-5", "2026-10-06", CACHED, "0.072"),
        ("anthropic claude-sonnet-5-5", "2026-10-08", CACHED, "0.066"),
        ("vertex claude-sonnet-5-5 tier=batch", "2026-10-06", CACHED, "0.036"),
        # 250,000×10 + 50,000×1 + 2,000×37.5, and then at 5, 0.5 and 25.
        ("anthropic claude-opus-4-6", "2026-03-12", LONG, "2.625"),
        ("anthropic claude-opus-4-6", "2026-03-14", LONG, "1.325"),
        ("anthropic claude-haiku-5-5", "2026-12-01", Usage(100_000), "0.01"),
        ("anthropic claude-haiku-5-5", "2026-12-01", Usage(100_002), "0.050001"),
        ("anthropic claude-mythos-5-1", "2026-12-01", Usage(0, 100_000, web_searches=2), "0.045"),
        # 20,000×5 + 60,000×0.5 + 2,000×30 = 190,000 millionths; a write is ordinary input until GPT-5.6.
        ("openai gpt-5.5-2026-04-23", "2026-06-12", CACHED, "0.19"),
        ("openai gpt-5.5", "2026-06-12", WRITING, "0.24"),
        ("openai gpt-5.5 tier=fast", "2026-06-12", CACHED, "0.475"),
        ("openai gpt-5.5 tier=priority", "2026-06-12", LONG, Gap.METER),
        ("openai gpt-5.5 geo=eu", "2026-06-12", LONG, "2.904"),
        ("azure gpt-5.5", "2026-06-12", Usage(20_000, web_searches=1), "0.114"),
        ("openai gpt-5.6-sol", "2026-08-20", WRITING, "0.2525"),
        ("openai gpt-5.6-sol", "2026-08-22", WRITING, "0.194"),
        ("openai gpt-5.6-sol tier=flex", "2026-08-20", WRITING, "0.12625"),
        ("openai gpt-5.6-sol tier=background-8h", "2026-12-02", WRITING, "0.1515"),
        ("openai gpt-6-sol", "2026-10-19", Usage(cache_write_long=10_000), Gap.METER),
        ("openai gpt-6-sol", "2026-10-21", Usage(cache_write_long=10_000), "0.05"),
        ("openai gpt-6-astra tier=ultrafast", "2026-12-01", Usage(10_000), "0.6"),
        ("openai gpt-5.3-codex geo=eu", "2026-06-12", Usage(20_000, web_searches=3), "0.065"),
        ("openai o3", "2025-06-09", Usage(10_000), "0.1"),
        ("openai o3", "2025-06-11", Usage(10_000), "0.02"),
        # 20,000×1.5 + 60,000×0.15 + 2,000×7.5, halved from 13 August until the year's end.
        ("google gemini-3.6-flash", "2026-08-12", CACHED, "0.054"),
        ("gemini models/gemini-3.6-flash", "2026-08-14", CACHED, "0.027"),
        ("google gemini-3.6-flash tier=priority", "2027-01-02", CACHED, "0.0972"),
        ("google gemini-3.1-pro-preview tier=flex", "2026-06-12", LONG, "0.538"),
        ("google gemini-2.5-pro", "2026-12-02", Usage(100_000), "0.075"),
        ("vertex gemini-2.5-pro geo=us-central1", "2026-12-02", Usage(100_000), "0.125"),
        ("google gemini-flash-latest", "2026-12-02", CACHED, Gap.MODEL),
        # Flat, then off-peak and peak; weekends are off-peak from 23 August, and so is National Day.
        ("deepseek deepseek-v4-pro", "2026-08-14T02:00", Usage(cache_read=1), "0.000000003625"),
        ("deepseek deepseek-v4-pro", "2026-08-17T05:00", Usage(100_000), "0.066"),
        ("deepseek deepseek-v4-pro", "2026-08-22T02:00", Usage(100_000), "0.132"),
        ("deepseek deepseek-v4-pro", "2026-08-29T02:00", Usage(100_000), "0.066"),
        ("deepseek deepseek-v4-pro", "2026-10-01T02:00", Usage(100_000), "0.066"),
        ("deepseek deepseek-v4-pro", "2026-10-08T02:00", Usage(100_000), "0.132"),
        ("deepseek deepseek-chat", "2026-03-01", Usage(100_000), "0.028"),
        ("deepseek deepseek-chat", "2026-06-01", Usage(100_000), "0.014"),
        ("deepseek deepseek-chat", "2026-09-01", Usage(100_000), Gap.DATE),
        ("zai GLM-5.3-Flash", "2026-09-09T15:59", Usage(100_000), "0.0075"),
        ("zai GLM-5.3-Flash", "2026-09-09T16:00", Usage(100_000), "0.015"),
        ("xai grok-4.6", "2026-12-01", Usage(200_000), "0.8"),
        ("dashscope qwen3-coder-plus", "2026-12-01", LONG, "1.65"),
        ("cursor composer-2.5[fast=true]", "2026-12-01", Usage(100_000), "0.3"),
        ("github-copilot claude-opus-5.5", "2026-12-01", CACHED, "0.132"),
        ("github-copilot claude-opus-5-5", "2026-12-01", CACHED, "0.132"),
        ("github-copilot gpt-5.5-2026-04-23", "2026-06-12", CACHED, "0.19"),
        # 20,000×2 + 60,000×0.1 + 2,000×10, and twice that once the promotion ended.
        ("github-copilot gemini-4-argon", "2026-11-30", CACHED, "0.066"),
        ("github-copilot gemini-4-argon", "2026-12-01", CACHED, "0.132"),
        ("azure gpt-5.6-luna-2026-07-09", "2026-08-01", Usage(100_000), "0.02"),
        ("google gemini-3-flash", "2026-06-12", Usage(100_000), "0.05"),
        ("anthropic anthropic/claude-4-6-sonnet", "2026-06-12", EVERY_CLASS, "0.051"),
        ("openrouter anthropic/claude-4-6-sonnet", "2026-06-12", EVERY_CLASS, "0.051"),
        ("openrouter openai/gpt-5.2-codex-20260114", "2026-06-12", Usage(100_000), "0.175"),
        ("openrouter qwen/qwen3-8b-04-28", "2026-06-12", Usage(100_000), "0.0035"),
        ("openai anthropic/claude-sonnet-4-6", "2026-06-12", CACHED, Gap.MODEL),
        # 250,000×5 + 50,000×0.5 + 2,000×22.5, and 10% more in a region.
        ("bedrock global.openai.gpt-5.4", "2026-06-12", LONG, "1.32"),
        ("bedrock openai.gpt-5.4 geo=us-east-2", "2026-06-12", LONG, "1.452"),
        ("bedrock us.openai.gpt-5.5", "2026-06-12", LONG, "2.904"),
        ("openai gpt-5.6-cyber", "2026-12-01", LONG, "6.6"),
        (f"bedrock global.{SONNET_45} geo=us-east-1", "2026-06-12", EVERY_CLASS, "0.051"),
        (f"bedrock {SONNET_45} geo=us-east-1", "2026-06-12", EVERY_CLASS, "0.0561"),
        ("bedrock aws.claude-opus-4-7", "2026-06-12", CACHED, Gap.MODEL),
        ("bedrock arn:aws:bedrock:us-east-1:1:application-inference-profile/a1", "2026-06-12", CACHED, Gap.MODEL),
    ],
)
def test_a_request_costs_what_its_provider_charged_on_that_date(book, call, when, counts, expected):
    provider, model, *how = call.split()
    price = book.price(provider, model, at(when), counts, **dict(term.split("=") for term in how))
    assert (price.gap or price.cost_usd) == (expected if isinstance(expected, Gap) else Decimal(expected))


@pytest.mark.parametrize(
    ("call", "doubt"),
    [
        ("vertex claude-sonnet-4-6", Doubt.REGION),
        (f"bedrock {SONNET_45}", Doubt.REGION),
        ("vertex claude-sonnet-4-6 geo=global", None),
        ("vertex claude-sonnet-4-6 geo=eu", None),
        ("vertex gemini-2.5-pro", None),  # It costs the same in every region.
        (f"bedrock global.{SONNET_45}", None),
        (f"bedrock us.{SONNET_45}", None),
        ("openai gpt-5.5", None),
        ("openrouter qwen/qwen3-8b", Doubt.HOST),
        ("openrouter openai/gpt-oss-120b", Doubt.HOST),
        ("openrouter openai/gpt-oss-120b:free", None),
        ("openrouter anthropic/claude-opus-5.5", None),
        ("unknown anthropic/claude-4-6-sonnet", Doubt.GATEWAY),
        ("vercel openai/gpt-5.4", Doubt.GATEWAY),
        ("cursor claude-opus-4-5", Doubt.GATEWAY),
        ("cursor composer-2.5", None),
        ("anthropic anthropic/claude-4-6-sonnet", None),
    ],
)
def test_a_price_that_may_be_wrong_says_why(book, call, doubt):
    provider, model, *how = call.split()
    price = book.price(provider, model, at("2026-12-01"), Usage(1000), **dict(term.split("=") for term in how))
    assert (price.gap, price.doubt) == (None, doubt)


@pytest.mark.parametrize(
    ("call", "closest"),
    [
        ("azure gpt-5.5-2027-01-15", ("azure", "gpt-5.5")),
        ("azure prod-gpt-5.4-mini", ("azure", "gpt-5.4-mini")),
        ("openrouter openai/gpt-6.3-astra-20261220", ("openrouter", "openai/gpt-6.3-astra")),
        ("bedrock aws.claude-opus-4-7", ("bedrock", "claude-opus-4-7")),
        ("acme Claude_Sonnet_4.6", ("anthropic", "claude-sonnet-4-6")),
        ("azure team-coder-prod", None),
    ],
)
def test_the_closest_known_model_is_suggested(book, call, closest):
    assert closest_model(book, *call.split(), at("2026-12-30")) == closest


def test_a_models_longest_prompt_is_known():
    assert (max_prompt_tokens("claude-haiku-4-5"), max_prompt_tokens("acme-1")) == (200_000, None)
