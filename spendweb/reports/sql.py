"""Turns a report query into SQL over the smallest tables that can answer it exactly.

Only text from this file and from the list of dimensions reaches the SQL; every value is a parameter.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from ingest.ledger.rollups import AMOUNTS, KEY, REQUESTS, rollup_zone
from ingest.records import TOKEN_CLASSES
from spendweb.reports.dimensions import Detail
from spendweb.reports.figures import Figures
from spendweb.reports.periods import midnight
from spendweb.reports.spec import Grouping, ReportQuery

QUARTER_HOUR = timedelta(minutes=15)
TOKENS = " + ".join(TOKEN_CLASSES)
METERED = "col IN ('measured', 'estimated')"
UNKNOWN_BILLING = "col = 'unpriced' AND reason = 'billing_unknown'"
KINDS = ("col", "priced_by", "reason", "card_id IS NULL AS unvalued")  # All that the sums below ask of a row.
# A sum of bigints is a numeric, which is slow to add again.
PLAIN_SUMS = ", ".join(f"sum({name}){'' if name.endswith('usd') else '::bigint'} AS {name}" for name in AMOUNTS)

Parameters = dict[str, Any]


def _count(value: str, where: str = "") -> str:
    return f"coalesce(sum({value}) {where and f'FILTER (WHERE {where})'}, 0)::bigint"


def _money(value: str, where: str) -> str:
    return f"trim_scale(coalesce(sum({value}) FILTER (WHERE {where}), 0))"


# In the order of the fields of Figures.
SUMS = (
    *map(_count, ("requests", *TOKEN_CLASSES)),
    _money("cost_usd", "col = 'measured'"),
    _count(TOKENS, "col = 'measured'"),
    _money("cost_usd", "priced_by = 'exact' AND col = 'measured'"),
    _money("cost_usd", "col = 'estimated'"),
    _count(TOKENS, "col = 'estimated'"),
    _money("CASE WHEN unvalued THEN cost_usd ELSE list_value_usd END", METERED),
    _count(TOKENS, "col = 'subscription'"),
    _money("list_value_usd", "col = 'subscription'"),
    _count(TOKENS, "col = 'subscription' AND unvalued"),
    _count(TOKENS, "col = 'unpriced'"),
    _count(TOKENS, UNKNOWN_BILLING),
    _money("cost_usd", UNKNOWN_BILLING),
    _count("requests", "reason = 'missing'"),
)
RANK = f"{_money('cost_usd', METERED)} DESC, sum({TOKENS}) DESC"


def detail_of(query: ReportQuery) -> Detail:
    return max((each.detail for each in query.dimensions), default=Detail.PERSON_DAY)


def compile_query(query: ReportQuery, groupings: Sequence[Grouping], home_zone: ZoneInfo) -> tuple[str, Parameters]:
    """One scan for several groupings, whose dimensions are all in `query.group_by`.

    Each result row is the values of `group_by`, the sums, `grouping_mask` of its grouping, and the number of rows.
    """
    rows, parameters = matching(query, home_zone)
    groups = {name: f"by_{number}" for number, name in enumerate(query.group_by)}
    keys = [*(f"{query.dimension(name).sql} AS {alias}" for name, alias in groups.items()), *KINDS]
    if query.only:
        summed = f"SELECT {', '.join([*keys, *AMOUNTS])} FROM {rows}"
    else:  # Plain sums over the many rows first, so that all the filtered ones run over few.
        places = ", ".join(str(place + 1) for place in range(len(keys)))
        summed = f"SELECT {', '.join(keys)}, {PLAIN_SUMS} FROM {rows} GROUP BY {places}"
    sums = [SUMS[Figures.__struct_fields__.index(name)] for name in query.only] or SUMS
    mask = f"GROUPING({', '.join(groups.values())})" if groups else "0"
    sets = {f"({', '.join(sorted(groups[name] for name in grouping))})" for grouping in groupings}
    sql = f"SELECT {', '.join([*groups.values(), *sums, mask])}, count(*) OVER () FROM ({summed}) summed"
    sql += f" GROUP BY GROUPING SETS ({', '.join(sorted(sets))})"
    if query.limit is not None:
        parameters |= {"limit": query.limit, "offset": query.offset}
        sql += f" ORDER BY {', '.join([RANK, *groups.values()])} LIMIT %(limit)s OFFSET %(offset)s"
    elif groups:
        sql += f" ORDER BY {', '.join(groups.values())}"
    return sql, parameters


def compile_checksums(query: ReportQuery, home_zone: ZoneInfo) -> tuple[str, Parameters]:
    """For each value of the query's first dimension, a number that changes whenever that part of its report would."""
    rows, parameters = matching(query, home_zone)
    values = [each.sql for each in query.dimensions]
    row = ", ".join([*values, "card_id IS NULL", *AMOUNTS])
    return f"SELECT {values[0]}, sum(hashtextextended(ROW({row})::text, 0)) FROM {rows} GROUP BY 1", parameters


def grouping_mask(group_by: Grouping, grouping: Grouping) -> int:
    """As SQL's GROUPING() gives it: a bit for each dimension that the grouping leaves out."""
    return sum(1 << place for place, name in enumerate(reversed(group_by)) if name not in grouping)


def matching(query: ReportQuery, home_zone: ZoneInfo, detail: Detail | None = None) -> tuple[str, Parameters]:
    """The one filter compiler: what follows FROM to give the query's usage as `u`. It asks no policy."""
    parameters: Parameters = {}
    usage = _usage(query, detail or detail_of(query), home_zone, parameters)
    joins = dict.fromkeys(join for each in query.dimensions for join in each.joins)
    conditions = ["true"]
    for number, (name, values) in enumerate(query.filters.items()):
        sql = query.dimension(name).sql
        parameters[f"filter_{number}"] = [value for value in values if value is not None]
        condition = f"{sql} = ANY(%(filter_{number})s)"
        conditions.append(f"({condition} OR {sql} IS NULL)" if None in values else condition)
    return f"({usage}) u {' '.join(joins)} WHERE {' AND '.join(conditions)}", parameters


def _usage(query: ReportQuery, detail: Detail, home_zone: ZoneInfo, parameters: Parameters) -> str:
    """The rows of the range. `day` is in the report's zone, and `home_day` in the one that dates teams and rules."""
    if days := _table_of_days(query, detail, home_zone):
        parameters |= query.table.parameters if query.table else {}
        parameters |= {"first_day": query.start.astimezone(home_zone).date()}
        parameters |= {"end_day": query.end.astimezone(home_zone).date()}
        return f"SELECT *, day AS home_day FROM ({days}) days WHERE day >= %(first_day)s AND day < %(end_day)s"

    columns = ["*"] if detail == Detail.REQUEST else [KEY, *AMOUNTS, "occurred_at", "session_id", "branch"]
    columns.append(_day_column("day", query, query.zone, parameters))
    columns.append(_day_column("home_day", query, home_zone, parameters))
    selects = []
    for number, (table, start, end) in enumerate(_stretches(query, detail)):
        parameters |= {f"start{number}": start, f"end{number}": end}
        instants = f"occurred_at >= %(start{number})s AND occurred_at < %(end{number})s"
        selects.append(f"SELECT {', '.join(columns)} FROM {table} WHERE {instants}")
    return " UNION ALL ".join(selects)


def _table_of_days(query: ReportQuery, detail: Detail, home_zone: ZoneInfo) -> str | None:
    if query.table:
        return query.table.sql
    if detail > Detail.MODEL_DAY or not query.covers_whole_days(home_zone) or home_zone.key != rollup_zone():
        return None
    if detail == Detail.MODEL_DAY:
        table = "ledger_dayrollup" if _reads(query, "place_id", "tag_set_id") else "ledger_modeldayrollup"
        return f"SELECT * FROM {table}"
    # The sums ask only whether there is a price.
    return "SELECT *, CASE WHEN valued THEN 0 END AS card_id FROM ledger_persondayrollup"


def _reads(query: ReportQuery, *columns: str) -> bool:
    texts = [text for each in query.dimensions for text in (each.sql, *each.joins)]
    return any(f"u.{column}" in text for column in columns for text in texts)


def _stretches(query: ReportQuery, detail: Detail) -> list[tuple[str, datetime, datetime]]:
    """Whole quarters of an hour come from their rollup, and the ragged ends from the requests."""
    start, end = query.start.astimezone(UTC), query.end.astimezone(UTC)
    origin = datetime(2000, 1, 1, tzinfo=UTC)
    inner_start, inner_end = start + (origin - start) % QUARTER_HOUR, end - (end - origin) % QUARTER_HOUR
    if inner_start >= inner_end or detail == Detail.REQUEST:
        return [(REQUESTS, start, end)]
    stretches = [
        (REQUESTS, start, inner_start),
        ("ledger_quarterhourrollup", inner_start, inner_end),
        (REQUESTS, inner_end, end),
    ]
    return [stretch for stretch in stretches if stretch[1] < stretch[2]]


def _day_column(name: str, query: ReportQuery, zone: ZoneInfo, parameters: Parameters) -> str:
    """Python supplies the midnights, because Postgres lacks some zones and reads others as fixed offsets."""
    if not _reads(query, name):
        return f"NULL::date AS {name}"
    first, last = (at.astimezone(zone).date().toordinal() for at in (query.start, query.end))
    parameters[f"{name}_zero"] = date.fromordinal(first - 1)
    parameters[f"{name}_starts"] = [midnight(date.fromordinal(day), zone) for day in range(first, max(first, last) + 1)]
    return f"%({name}_zero)s + width_bucket(occurred_at, %({name}_starts)s::timestamptz[]) AS {name}"
