"""Chooses a request's price and calculates its cost. No Django."""
