"""One made-up Cursor event, as a line of the CSV export and as the Admin API gives it."""

from tests.support.exports import NOON

HEADER = (
    "Date,User,Kind,Model,Max Mode,Input (w/ Cache Write),Input (w/o Cache Write),Cache Read,Output Tokens,"
    "Total Tokens,Cost"
)


def line(at="2026-06-12T12:00:07.250Z", user="ann@example.com", kind="On-Demand", cost="0.25"):
    return f"{at},{user},{kind},gpt-5.5-medium,No,50,20000,100000,800,120850,{cost}"


def export(*lines):
    return "\r\n".join((HEADER, *lines))


def event(at=NOON, **changes):
    tokens = {"inputTokens": 20_000, "cacheWriteTokens": 50, "cacheReadTokens": 100_000, "outputTokens": 800}
    return {
        "timestamp": str(int(at.timestamp() * 1000) + 7250),
        "userEmail": "ann@example.com",
        "kind": "Usage-based",
        "model": "gpt-5.5-medium",
        "tokenUsage": tokens | {"totalCents": 22.34107},
        "cursorTokenFee": 3.02125,
        "chargedCents": 25.36232,
    } | changes
