"""Works out which requests a change of prices can reach, and queues their repricing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from pricing.book.models import Alias, DatedRow, Repricing
from pricing.engine import spellings


def queue_repricing(cause: str, rows: Iterable[DatedRow]) -> None:
    """One repricing for each provider, over the models and dates of these rows."""
    by_provider: dict[str, list[DatedRow]] = defaultdict(list)
    for row in rows:
        by_provider[row.provider].append(row)
    for provider, changed in by_provider.items():
        reach = {"start": min(row.valid_from for row in changed), "end": _last_end(changed)}
        names = _names(provider, changed)
        gateways = {*Alias.objects.filter(priced_as=provider).values_list("provider", flat=True)}
        gateways.update(spellings.GATEWAYS if provider in spellings.MAKERS else ())
        for biller in sorted({provider, *gateways}):
            own_names = [] if biller in spellings.GATEWAYS else names  # They have many spellings for one model.
            Repricing.objects.create(cause=cause[0].upper() + cause[1:], provider=biller, names=own_names, **reach)


def _names(provider: str, rows: Sequence[DatedRow]) -> list[str]:
    """The ledger files a request under the model that its name led to, so those models are included."""
    if not all(getattr(row, "model", "") for row in rows):
        return []
    names = {getattr(row, field) for row in rows for field in ("model", "name") if hasattr(row, field)}
    if provider in spellings.MAKERS:
        names |= {spellings.maker_and_model(name)[1] for name in names} | {f"{provider}/{name}" for name in names}
    return sorted(names.union(Alias.objects.filter(provider=provider, name__in=names).values_list("model", flat=True)))


def _last_end(rows: Sequence[DatedRow]) -> datetime | None:
    """A row matters until the next one starts, whatever its own end, because it also ends the one before it."""
    ends = []
    for row in rows:
        if (following := row.next_start()) is None:
            return None
        ends.append(max(following, row.valid_to or following))
    return max(ends)
