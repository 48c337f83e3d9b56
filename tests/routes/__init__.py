"""Who may use each route, by URL name. test_who_may_see_what.py tries every route against these tables.

Each module has a TABLE, and may have:
- PERSONAL: routes to Vera's own figures, which nobody else may use while people are hidden.
- READ_ONLY: routes that others may read and only admins change.
- QUERIES: the query string that a route needs.
- examples(organisation): the object that a route's id names, by the start of the route's name. A dict in place of
  the object gives each parameter by name. Where a route names a person or something of theirs, that person is Vera.
"""

# The push token is an admin's, to show that it does not carry its owner's role.
VISITORS = ("nobody", "push token", "member", "finance", "lead", "admin")
NO_ONE = set()
ADMINS = {"admin"}
FINANCE = ADMINS | {"finance"}
LEADS = ADMINS | {"lead"}
SIGNED_IN = LEADS | FINANCE | {"member"}
TOKENS = SIGNED_IN | {"push token"}
ANYONE = TOKENS | {"nobody"}
