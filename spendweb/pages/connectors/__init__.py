"""Connecting vendors whose usage the server fetches."""
