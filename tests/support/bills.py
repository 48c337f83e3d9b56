"""Made-up bills for June 2026 in the providers' formats, and usage to compare them with."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

from spendweb.finance import months
from spendweb.finance.bills import import_files
from tests.factories import observation, person, record

JUNE, JULY, AUGUST = (months.parse(f"2026-0{number}") for number in (6, 7, 8))
NOW = datetime(2026, 9, 10, 12, tzinfo=UTC)
SONNET = "claude-sonnet-4-6"


def june(day):
    return date(2026, 6, day)


def spend(usd, day=12, name="ann", month=6, hour=12, **fields):
    """Input tokens worth this much on `sonnet_card`."""
    at = datetime(2026, month, day, hour, tzinfo=UTC)
    defaults = {"input": int(Decimal(usd) * 1_000_000 / 3), "occurred_at": at}
    record(person(f"{name}@example.com"), observation(**defaults | fields))


def imported(*files, account="", **options):
    return import_files(files, account, now=NOW, actor=None, **options)[-1][0]


def csv_file(header, *rows):
    return "\n".join([header, *rows]).encode()


def cost_csv(*rows):
    """Each row is a day and dollars, and may add a key, a model and a cost type."""

    def line(day, usd, key="main", model="Claude Sonnet 4.6", kind="token"):
        return f"{june(day)},{model},Default,{key},message,≤ 200k,input_no_cache,{usd},{kind}"

    header = "usage_date_utc,model,workspace,api_key,usage_type,context_window,token_type,cost_usd,cost_type"
    return csv_file(header, *(line(*row) for row in rows))


def usage_csv(*rows):
    """Each row is a day and input tokens, and may add a key and a tier."""

    def line(day, tokens, key="main", tier="standard"):
        return f"{june(day)},{SONNET},{key},Default,{tier},≤ 200k,{tokens},0,0,0,0"

    header = (
        "usage_date_utc,model_version,api_key,workspace,usage_type,context_window,usage_input_tokens_no_cache,"
        "usage_input_tokens_cache_write_5m,usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,"
        "usage_output_tokens"
    )
    return csv_file(header, *(line(*row) for row in rows))


def page(data, has_more=False):
    return json.dumps({"data": data, "has_more": has_more, "next_page": "next" if has_more else None}).encode()


def anthropic_bucket(day, *results):
    return {"starting_at": f"{day}T00:00:00Z", "results": list(results)}


def anthropic_cost(cents, **fields):
    return {"amount": cents, "currency": "USD", "cost_type": "tokens", "model": SONNET} | fields


def anthropic_usage(tokens):
    return {"uncached_input_tokens": tokens, "output_tokens": 0, "model": SONNET}


def analytics_row(day, cents, model=SONNET):
    cost = {"amount": cents, "list_amount": "99999", "currency": "USD"}
    return {"starting_at": f"{june(day)}T00:00:00Z", "group": {"model": model, "cost_type": "tokens"}, "cost": cost}


def unix(day):
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())


def openai_bucket(day, *results):
    return {"object": "bucket", "start_time": unix(day), "results": list(results)}


def openai_cost(usd, line_item=None, currency="usd", **fields):
    amount = {"value": usd, "currency": currency}
    return {"object": "organization.costs.result", "amount": amount, "line_item": line_item} | fields


def openai_usage(**counts):
    return {"object": "organization.usage.completions.result", "model": "gpt-5", "output_tokens": 0} | counts


def focus_csv(*rows):
    """Each row gives the cells that differ from a day of Claude's input on Bedrock."""
    usual = {
        "BilledCost": "3",
        "BillingCurrency": "USD",
        "BillingPeriodStart": "2026-06-01T00:00:00Z",
        "ChargeCategory": "Usage",
        "ChargeDescription": "Million Input Tokens Global",
        "ChargePeriodStart": "2026-06-02T00:00:00Z",
        "ChargePeriodEnd": "2026-06-03T00:00:00Z",
        "PricingQuantity": "1",
        "PricingUnit": "1M tokens",
        "ProviderName": "AWS",
        "ServiceName": "Claude Sonnet 4.6 (Amazon Bedrock Edition)",
        "x_SkuMeterName": "",
    }
    return csv_file(",".join(usual), *(",".join((usual | row).values()) for row in rows))


def copilot_csv(*rows):
    header = (
        "date,username,product,sku,model,unit_type,gross_amount,net_amount,organization,input,output,cache_read,"
        "cache_write"
    )
    return csv_file(header, *rows)
