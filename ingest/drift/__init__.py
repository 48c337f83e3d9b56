"""Stores the format drift that laptops and uploads report, for the Coverage page and alerts."""
