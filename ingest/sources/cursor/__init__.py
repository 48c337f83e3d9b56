"""Cursor: the usage export of its dashboard, and the events of its Admin API."""
