from tests.routes import ADMINS, LEADS, NO_ONE, SIGNED_IN, TOKENS

TABLE = [
    (TOKENS, "otlp-* api-prices"),
    (SIGNED_IN, "prices price-model price-export price-progress"),
    (LEADS, "price-discounts price-cloud-regions price-cross-check"),
    (ADMINS, "api-price api-price-* price-add price-change price-import price-history unpriced"),
    (ADMINS, "admin:book_*_changelist admin:book_*_change admin:book_*_history"),
    (NO_ONE, "admin:book_*_add admin:book_*_delete"),
]
READ_ONLY = ["api-prices"]
QUERIES = {"price-model": "?provider=anthropic&model=claude-sonnet-4-6"}


def examples(organisation):
    card = organisation.card
    parameters = {"pk": card.pk, "id": card.pk, "kind": "cards", "action": "edit"}
    return {
        "price": parameters,
        "api-price": parameters,
        "admin:book": card,
    }
