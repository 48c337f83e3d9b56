"""The month-end pages: statements, bills, reconciliation and cost centres."""
