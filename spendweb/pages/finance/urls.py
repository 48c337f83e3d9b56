from django.urls import path, re_path

from spendweb.pages.finance import bills, cost_centres, keys, reconciliation, statements

ID = "(?P<pk>[0-9]{1,18})"

urlpatterns = [
    path("month-end", statements.statement_page, name="statement"),
    path("month-end/close", statements.close_page, name="statement-close"),
    path("month-end/reopen", statements.reopen_page, name="statement-reopen"),
    path("month-end/bills", bills.bills_page, name="bills"),
    re_path(f"^month-end/bills/{ID}$", bills.import_page, name="bill"),
    path("month-end/fetching", keys.fetching_page, name="bill-fetching"),
    path("month-end/reconciliation", reconciliation.reconciliation_page, name="reconciliation"),
    path("month-end/cost-centres", cost_centres.rules_page, name="cost-centres"),
    re_path(f"^month-end/cost-centres/{ID}$", cost_centres.rule_page, name="cost-centre-rule"),
]
