"""Budgets, the budget check, alerts and their delivery."""
