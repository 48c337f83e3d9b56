"""The links at the top of every page. They only hide what a role cannot open: each view guards itself."""

from dataclasses import dataclass
from typing import Any

from spendweb.accounts.models import Role, User


@dataclass(frozen=True)
class Link:
    label: str
    path: str
    role: Role = Role.MEMBER
    on_phones: bool = True  # Otherwise a phone has it under More.
    keeps_view: bool = False  # Whether the link carries the current period and filters.


TOP = (
    Link("Review", "/", Role.LEAD, keeps_view=True),
    Link("My usage", "/me", keeps_view=True),
    Link("Sessions", "/sessions", keeps_view=True),
    Link("Budgets", "/budgets", on_phones=False),
    Link("Findings", "/findings", on_phones=False, keeps_view=True),
    Link("Month-end", "/month-end", Role.FINANCE, on_phones=False),
)
MORE = {
    "Plan ahead": (
        Link("Forecast", "/forecast"),
        Link("Estimate", "/estimate"),
        Link("Tasks", "/tasks", keeps_view=True),
        Link("Alerts", "/alerts"),
    ),
    "Prices and plans": (
        Link("Prices", "/prices"),
        Link("Unpriced usage", "/prices/unpriced", Role.ADMIN),
        Link("Seats", "/seats", keeps_view=True),
        Link("Unknown billing", "/billing/settle"),
    ),
    "Send usage": (
        Link("Connect", "/connect"),
        Link("Devices", "/devices"),
        Link("Coverage", "/coverage", Role.LEAD, keeps_view=True),
        Link("Upload files", "/upload"),
        Link("Upload history", "/uploads"),
    ),
}
SETTINGS = (
    Link("Organisation", "/settings", Role.ADMIN),
    Link("People", "/settings/people", Role.ADMIN),
    Link("Teams", "/settings/teams", Role.ADMIN),
    Link("Projects", "/settings/projects", Role.ADMIN),
    Link("All access tokens", "/settings/tokens", Role.ADMIN),
    Link("Alert channels", "/settings/channels", Role.ADMIN),
    Link("Connectors", "/settings/connectors", Role.ADMIN),
    Link("Pull requests", "/settings/pull-requests", Role.ADMIN),
    Link("Corrections", "/corrections", Role.ADMIN),
    Link("Audit trail", "/audit", Role.ADMIN),
    Link("System", "/system", Role.ADMIN),
    Link("Data admin", "/admin/", Role.ADMIN),
)
ACCOUNT = (
    Link("Account", "/account"),
    Link("Access tokens", "/account/tokens"),
    Link("Weekly email", "/weekly-mail"),
)


def navigation(user: User, path: str) -> dict[str, Any]:
    def allowed(links: tuple[Link, ...]) -> list[Link]:
        return [link for link in links if user.has_role(link.role)]

    more = [link for links in MORE.values() for link in links]
    above = [link for link in (*TOP, *more, *SETTINGS, *ACCOUNT) if f"{path}/".startswith(f"{link.path}/")]
    current = max(above, key=lambda link: len(link.path), default=None)
    return {
        "top": allowed(TOP),
        "more": [(title, allowed(links)) for title, links in MORE.items()],
        "settings": allowed(SETTINGS),
        "account": ACCOUNT,
        "current": current,
        "in_more": current in more,
    }
