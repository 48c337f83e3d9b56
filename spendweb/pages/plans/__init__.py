"""Pages for seats, plan limits, plans, billing rules and usage of unknown billing."""
