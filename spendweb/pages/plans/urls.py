from django.urls import URLPattern, path

from spendweb.pages.plans import editing, lists, seats, unknown_billing, windows


def _editing(prefix: str, name: str, kind: editing.Kind) -> list[URLPattern]:
    return [
        path(f"{prefix}/add", editing.edit, {"kind": kind}, name=f"{name}-add"),
        path(f"{prefix}/<int:pk>", editing.edit, {"kind": kind}, name=f"{name}-edit"),
    ]


urlpatterns = [
    path("billing/settle", unknown_billing.unknown_billing, name="unknown-billing"),
    path("billing/saved", unknown_billing.answer_saved, name="billing-saved"),
    path("billing/correct", editing.correct_own_billing, name="billing-correction-add"),
    path("billing/correct/<int:pk>", editing.correct_own_billing, name="billing-correction-edit"),
    path("seats", seats.seats, name="seats"),
    path("seats.csv", seats.seats_csv, name="seats-csv"),
    path("seats/windows", windows.window_list, name="plan-windows"),
    path("seats/assigned", lists.seat_list, name="seat-list"),
    path("seats/plans", lists.plan_list, name="plans"),
    path("seats/plans/usage", editing.plan_question, name="plan-question"),
    path("seats/rules", lists.rule_list, name="billing-rules"),
    *_editing("seats/assigned", "seat", editing.SEATS),
    *_editing("seats/plans", "plan", editing.PLANS),
    *_editing("seats/rules", "rule", editing.RULES),
]
