import gzip
import json
from decimal import Decimal

import pytest

from spendweb.finance.readers import MAX_BYTES, BillError, read_bill
from spendweb.finance.readers.meters import token_class
from tests.support.bills import (
    analytics_row,
    anthropic_bucket,
    anthropic_cost,
    anthropic_usage,
    copilot_csv,
    cost_csv,
    csv_file,
    focus_csv,
    june,
    openai_bucket,
    openai_cost,
    openai_usage,
    page,
    unix,
    usage_csv,
)

OPENROUTER = "created_at,cost_total,cost_web_search,cost_cache,byok_usage_inference,model_permaslug,tokens_prompt"


def money(data):
    lines = [(day, line) for day, lines in read_bill(data).money.items() for line in lines.values()]
    return {(day.day, line.item.model or line.item.description): line.usd for day, line in lines}


def counts(data):
    return {
        (day.day, item.model): lines[item].tokens for day, lines in read_bill(data).counts.items() for item in lines
    }


def test_rows_that_look_alike_both_count():
    data = cost_csv((1, "0.75"), (1, "0.75"), (1, "0.07", "main", "--", "web_search"))
    assert money(data) == {(1, "Claude Sonnet 4.6"): Decimal("1.50"), (1, "Web search"): Decimal("0.07")}


def test_a_csv_gives_the_same_money_after_a_trip_through_a_spreadsheet():
    saved = "\ufeffCosts in June\r\n\r\nUsage_Date_UTC;Model;Cost_USD\r\n13.06.2026;Claude Opus 5;1.234,50\r\n;;\r\n"
    assert money(saved.encode()) == {(13, "Claude Opus 5"): Decimal("1234.50")}


def test_anthropics_json_reports_are_in_cents():
    assert money(page([anthropic_bucket(june(1), anthropic_cost("123.45"))])) == {
        (1, "claude-sonnet-4-6"): Decimal("1.2345")
    }
    assert money(page([analytics_row(2, "250")])) == {(2, "claude-sonnet-4-6"): Decimal("2.5")}


def test_usage_exports_have_counts_and_no_money():
    usage = anthropic_usage(5) | {"cache_creation": {"ephemeral_1h_input_tokens": 7}, "cache_read_input_tokens": 9}
    report = page([anthropic_bucket(june(1), usage)])
    assert counts(report) == {(1, "claude-sonnet-4-6"): {"input": 5, "cache_read": 9, "cache_write_long": 7}}
    assert counts(usage_csv((2, 40), (2, 2))) == {(2, "claude-sonnet-4-6"): {"input": 42}}
    assert money(report) == {}


def test_openai_amounts_keep_every_digit_in_either_spelling():
    results = [
        openai_cost(0.1, "gpt-5, input"),
        openai_cost("0.2", "gpt-5, output"),
        openai_cost("0E-6176", "gpt-5, input"),
    ]
    bucket = openai_bucket(june(1), *results, openai_cost(2, "assistants api | file search"))
    wanted = {(1, "gpt-5"): Decimal("0.3"), (1, "assistants api | file search"): 2}
    assert money(page([bucket])) == money(json.dumps([bucket]).encode()) == wanted


def test_openai_input_tokens_include_the_cached_and_written_ones():
    wanted = {(1, "gpt-5"): {"input": 60, "cache_read": 30, "cache_write": 10}}
    usage = openai_usage(input_tokens=100, input_cached_tokens=30, input_cache_write_tokens=10)
    assert counts(page([openai_bucket(june(1), usage)])) == wanted
    header = (
        "start_time,num_model_requests,model,input_tokens,input_cached_tokens,input_cache_write_tokens,output_tokens"
    )
    assert (
        counts(csv_file(header, f"{unix(june(1))},2.0,gpt-5,100.0,30.0,10.0,0.0", f"{unix(june(2))},,,,,,")) == wanted
    )


def test_openai_cost_csv_gives_counts_only_where_all_of_a_models_rows_have_them():
    header, start = "start_time,amount_value,line_item,quantity,quantity_unit", unix(june(1))
    rows = ['1,"gpt-5, cached input",8.0,tokens', '2,"gpt-4o, input",9.0,tokens', '3,"gpt-4o, output",,']
    assert counts(csv_file(header, *(f"{start},{row}" for row in rows))) == {(1, "gpt-5"): {"cache_read": 8}}


def test_a_unix_time_that_a_spreadsheet_shortened_is_not_trusted():
    assert money(csv_file("start_time,start_time_iso,amount_value", "1.78E+09,2026-06-09T00:00:00,4")) == {(9, ""): 4}
    with pytest.raises(BillError, match="all its digits"):
        read_bill(csv_file("start_time,amount_value", "1.78E+09,4"))


def test_copilot_owes_the_net_amount_and_names_nobody():
    data = copilot_csv(
        "2026-06-01,octo,copilot,copilot_ai_credit,Auto: GPT-5.4,ai-credits,5,2,acme,10,0,0,0",
        "2026-06-01,octo,copilot,copilot_for_business,,user-months,19,19,acme,,,,",
        "2026-06-01,octo,actions,actions_linux,,minutes,7,7,acme,,,,",
    )
    assert money(data) == {(1, "GPT-5.4"): 5, (1, "Plan allowance"): -3, (1, "copilot_for_business"): 19}
    assert "octo" not in repr(read_bill(data))


def test_openrouter_charges_the_total_and_nothing_beside_it():
    data = csv_file(f"{OPENROUTER},tokens_cached", "2026-06-01 23:59:07.092,0.5,0.02,-0.4,9,openai/gpt-5,100,70")
    assert money(data) == {(1, "openai/gpt-5"): Decimal("0.48"), (1, "Web search"): Decimal("0.02")}
    assert counts(data) == {(1, "openai/gpt-5"): {"input": 30, "cache_read": 70}}
    assert counts(csv_file(OPENROUTER, "2026-06-01 10:00:00,0.5,,,,openai/gpt-5,100")) == {}


def test_focus_keeps_the_ai_services_with_their_tax_and_may_be_gzipped():
    tax = {"ChargeCategory": "Tax", "ChargeDescription": "Tax", "BilledCost": "0.6"}
    data = focus_csv({}, tax, {"ServiceName": "Amazon Elastic Compute Cloud", "BilledCost": "50"})
    assert money(gzip.compress(data)) == {(2, "Claude Sonnet 4.6"): 3, (2, "Tax"): Decimal("0.6")}
    assert counts(data) == {(2, "Claude Sonnet 4.6"): {"input": 1_000_000}}


def test_vertex_days_are_pacific():
    gemini = {
        "ProviderName": "Google Cloud",
        "ServiceName": "Vertex AI",
        "ChargeDescription": "Gemini 2.5 Pro Text Input",
    }
    hour = {"ChargePeriodStart": "2026-06-05T03:00:00Z", "ChargePeriodEnd": "2026-06-05T04:00:00Z"}
    assert money(focus_csv(gemini, gemini | hour)) == {(2, "Gemini 2.5 Pro"): 3, (4, "Gemini 2.5 Pro"): 3}
    assert read_bill(focus_csv(gemini)).provider == "vertex"


def test_azure_names_its_model_in_the_meter():
    row = {"ProviderName": "Microsoft", "ServiceName": "Azure OpenAI", "ChargeDescription": "", "PricingUnit": "1K"}
    data = focus_csv(row | {"x_SkuMeterName": "gpt 4.1 cached Inp glbl Tokens"})
    assert (read_bill(data).provider, counts(data)) == ("azure", {(2, "gpt 4.1"): {"cache_read": 1000}})


def test_usage_that_is_billed_late_belongs_to_its_billing_period():
    late = {"ChargePeriodStart": "2026-05-31T00:00:00Z", "ChargePeriodEnd": "2026-06-01T00:00:00Z"}
    assert read_bill(focus_csv(late)).days == [june(1)]


@pytest.mark.parametrize(
    ("meter", "name"),
    [
        ("USE1_CacheWrite1hInputTokenCount_Global-Units", "cache_write_long"),
        ("Million 1h Cache Write Input Tokens", "cache_write_long"),
        ("input_cache_write_30m", "cache_write"),
        ("USE1_CacheReadInputTokenCount-Units", "cache_read"),
        ("5.4 opt Dz 1M Tokens", "output"),
        ("USE1-NovaPro-input-tokens", "input"),
        ("Instance hours", None),
    ],
)
def test_a_meters_name_gives_its_token_class(meter, name):
    assert token_class(meter) == name


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a bill"),
        (b"name,email\nAnn,ann@example.com", "not a bill"),
        (b"usage_date_utc,cost\n2026-06-01,1", "column is missing"),
        (b"Date,Kind,Input (w/ Cache Write)\n2026-06-01,Included,1", "Cursor"),
        (b"%PDF-1.7", "PDF"),
        (b"\x1f\x8b broken", "damaged"),
        (b'{"data": [', "valid JSON"),
        (b"[" * 100_000, "valid JSON"),
        (b'{"data": [{"model_breakdown": []}]}', "estimate"),
        (b" " * (MAX_BYTES + 1), "larger than"),
        (cost_csv((1, "twelve")), "Line 2, column cost_usd"),
        (cost_csv((1, "")), "should be a number"),
        (usage_csv((1, "")), "should be a number"),
        (csv_file(f"{OPENROUTER},tokens_completion", "2026-06-01,,,,,gpt-5,9,9"), "column cost_total"),
        (cost_csv((1, "1e30")), "at most"),
        (page([anthropic_bucket(june(1), anthropic_cost("NaN"))]), "at most"),
        (page([anthropic_bucket("1999-01-01", anthropic_cost("1"))]), "1999"),
        (page([anthropic_bucket(june(1), anthropic_usage(-1))]), "negative"),
        (page([anthropic_bucket(june(1), anthropic_cost("1", currency="EUR"))]), "in EUR"),
        (page([openai_bucket(june(1), openai_cost(1, currency="gbp"))]), "in GBP"),
        (focus_csv({"BillingCurrency": "JPY"}), "in JPY"),
        (focus_csv({"ServiceName": "Amazon S3"}), "no rows for"),
        (focus_csv({}, {"ProviderName": "Google", "ServiceName": "Vertex AI"}), "one file for each"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_its_cause(data, cause):
    with pytest.raises(BillError, match=cause):
        read_bill(data)
