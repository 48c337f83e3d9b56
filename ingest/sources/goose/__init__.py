"""Goose: its session database."""
