"""Factory's Droid, which stores only a running total for each session."""
