"""Pages for estimates, tasks, pull requests, findings and the forecast."""
