"""Month-end: bills, reconciliation, cost centres and statements."""
