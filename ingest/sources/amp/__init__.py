"""Amp: its thread files."""
