"""What the current branch has cost, as the server works it out. Nothing is added up here."""

import re
import time
from pathlib import Path

import msgspec

from ingest.push import git
from ingest.push import settings as saved
from ingest.push.problems import Problem
from ingest.push.replies import BranchCost
from ingest.push.report import HEADS, cells
from ingest.push.server import Server
from ingest.push.tables import print_json, print_table
from ingest.push.wording import plain

WAIT_SECONDS = 20  # For usage that the job has just sent.


def show_branch(branch: str, project: str, output: str) -> None:
    settings, here = saved.load(), str(Path.cwd())
    if not project and settings.excludes(here):
        raise Problem("This folder is excluded, so the server does not know its branches.")
    if not (branch := branch or git.branch_of(here)):
        raise Problem("This folder is not on a git branch. Name one, as in `spendweb-push report --branch my-fix`.")
    query, deadline = {"project": project or git.project_of(here), "branch": branch}, time.monotonic() + WAIT_SECONDS
    with Server(saved.current_login(settings)) as server:
        while (reply := server.get("pull-requests/branch", dict, query)).get("pending") and time.monotonic() < deadline:
            time.sleep(1)
    if output == "json":
        print_json(reply)
        return
    cost = msgspec.convert(reply, BranchCost)
    rows = [[row.model or "Unknown model", *cells(row)] for row in cost.models]
    totals = ["Total", *cells(cost)] if cost.requests else []
    title = f"Agent usage on {cost.branch}" + (f" (pull request {cost.number})" if cost.number else "")
    if output == "markdown":
        print(f"### {_markdown(title)}\n")
        if totals:
            table = [["Model", *HEADS], *rows, totals]
            lines = ["| " + " | ".join(map(_markdown, row)) + " |" for row in table]
            print(lines[0], "|---" + "|--:" * len(HEADS) + "|", *lines[1:], "", sep="\n")
        print(_markdown(" ".join(_notes(cost))))
    else:
        print(plain(f"{title} in {cost.project}"))
        if totals:
            print_table(["Model", *HEADS], rows, totals)
        print(plain("\n".join(_notes(cost))))


def _notes(cost: BranchCost) -> list[str]:
    notes = ["No usage has been recorded on this branch."] * (not cost.requests)
    notes += ["This covers everyone’s usage." if cost.scope == "everyone" else "This covers only your own usage."]
    notes += ["Estimated amounts are marked with ~."] * bool(cost.estimated.tokens)
    notes += ["Subscription tokens were not charged for."] * bool(cost.subscription.tokens)
    notes += ["Some usage has no price, so the true cost is at least this much."] * cost.at_least
    return notes + ["The server is still counting, so it may rise."] * cost.pending


def _markdown(text: str) -> str:
    """A branch or model name stays text: no markup, link, mention or formula."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$!]", r"\\\g<0>", plain(text).replace("\n", " "))
    return re.sub(r"[@#]|:(?=\S)|(?<=www)\.", r"\g<0>&#8203;", escaped)  # A backslash does not stop these.
