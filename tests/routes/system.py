from tests.routes import ADMINS, ANYONE, NO_ONE, SIGNED_IN

TABLE = [
    (ANYONE, "healthz api-schema api-docs plotly-script manual*"),
    (SIGNED_IN, "admin:logout"),
    (ADMINS, "system metrics admin:login admin:index admin:app_list admin:jsi18n admin:password_change*"),
    (NO_ONE, "admin:autocomplete admin:view_on_site api-unknown"),
]


def examples(organisation):
    return {"admin:app_list": {"app_label": "book"}, "manual": {"name": "review"}}
