from spendweb.reports.filters import add_labels

__all__ = ["add_labels"]
NOTHING = {"team": "No team", "project": "Unassigned", "session": "No session"}
