"""Explains the difference between the ledger and a provider's bill for a month, in the provider's own days."""
