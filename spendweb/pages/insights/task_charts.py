"""The charts of the Tasks page."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from django.utils import timezone

from spendweb.insights.task_costs import AttemptCost, Score, Unit, score
from spendweb.pages.ui.charts import GREY, WORDS, Chart, Series
from spendweb.reports import periods
from spendweb.reports.wording import percent

MOST_DAYS_BY_WEEK = 190


def value_chart(scores: Sequence[Score], unit: Unit) -> Chart | None:
    """A model that solved none, or whose cost is only a lower bound, has no place on the axis of cost."""
    points = [(each, cost) for each in scores if (cost := each.per_solved) is not None and not each.at_least]
    series = []
    for each, cost in points:
        (low, high), x = each.interval, round(cost, 4) if unit == "usd" else round(cost)
        note = f"{WORDS[unit](cost)} a solved task, {percent(each.rate)} solved ({percent(low)} to {percent(high)})"
        bar = {"symmetric": False, "array": [high - each.rate], "arrayminus": [each.rate - low], "thickness": 1}
        extra = {"error_y": bar | {"color": "#8a93a3"}, "marker": {"size": 13}, "cliponaxis": False}
        series.append(Series(each.label, [x], [each.rate], "points", notes=[note], extra=extra))
    if best := [point for point, (each, _) in zip(series, points, strict=True) if each.is_best_value]:
        ring = {"mode": "lines+markers", "marker": {"size": 24, "symbol": "circle-open"}, "hoverinfo": "skip"}
        xs, ys = [point.x[0] for point in best], [point.y[0] for point in best]
        extra = ring | {"hovertemplate": None, "cliponaxis": False}
        series.append(Series("Best value", xs, ys, "line", dashed=True, colour=GREY, extra=extra))
    x_title = f"{'Cost' if unit == 'usd' else 'Tokens'} per solved task"
    return Chart(f"{x_title} against solve rate", series, "percent", x_title, unit, "Solve rate") if series else None


def trend_chart(pull_requests: Sequence[AttemptCost], period: periods.Period, unit: Unit) -> Chart | None:
    step: periods.Unit = "week" if (period.last - period.first).days < MOST_DAYS_BY_WEEK else "month"
    groups: dict[date, list[AttemptCost]] = defaultdict(list)
    for each in pull_requests:
        groups[periods.Period.around(timezone.localdate(each.at), step).first].append(each)
    if len(groups) < 2:
        return None
    starts = sorted(groups)
    scores = [score("", groups[start], unit) for start in starts]
    notes = [
        f"{'at least ' * each.at_least}{WORDS[unit](each.per_solved)}, {each.solved} of {each.tasks} merged"
        for each in scores
    ]
    which = "Cost per merged pay-per-use" if unit == "usd" else "Tokens per merged subscription or unpriced"
    title = f"{which} pull request, by {step}"
    return Chart(title, [Series("Per merged", starts, [s.per_solved for s in scores], "line", notes=notes)], unit)
