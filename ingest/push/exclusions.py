"""Keeping folders out: the `exclude` command, and the question before a first sync."""

import glob
import os
from collections import defaultdict

import typer

from ingest.push import agents, git, telemetry
from ingest.push import settings as saved
from ingest.push.problems import Problem
from ingest.push.settings import Settings
from ingest.push.wording import counted, plain

UNMANAGED = "No usage is sent from excluded folders, nor from sessions that do not name their folder."
MANAGED = (
    "Your organisation manages this machine. For excluded folders, the folder, remote and branch are hidden, "
    "but times, models and token counts are still sent."
)


def change(folders: list[str], *, remove: bool) -> None:
    settings = saved.load()
    rules = [saved.folder_rule(folder) for folder in folders]
    if remove and (unknown := [rule for rule in rules if rule not in settings.exclude]):
        raise Problem(f"{unknown[0]} is not excluded. `spendweb-push exclude` lists the folders that are.")
    if rules:
        settings.exclude = sorted(set(settings.exclude) - set(rules) if remove else {*settings.exclude, *rules})
        saved.save(settings)
    print(plain("\n".join(f"Excluded: {rule}" for rule in settings.exclude)) or "No folder is excluded.")
    enforce(settings)


def effect(settings: Settings) -> str:
    return MANAGED if settings.managed else UNMANAGED


def enforce(settings: Settings) -> None:
    """Close the other way by which an excluded folder's usage could reach the server."""
    address = os.environ.get("SPENDWEB_URL") or settings.url
    if settings.exclude:
        print(effect(settings))
    if not (settings.withholds_usage and address):
        return
    url = saved.server_url(address)
    for edit in telemetry.changes(url):
        edit.apply()
        print(f"Turned off the telemetry in {edit.path}, as it cannot leave a folder out. Restart agents and shells.")
    if places := telemetry.out_of_reach(url):
        raise Problem(
            f"Telemetry still sends the usage of excluded folders, because of {', '.join(places)}. "
            "Remove that setting, or ask an admin to."
        )


def ask_before_first_sync(settings: Settings) -> None:
    projects = _projects(settings)
    if not projects:
        return
    print("This machine has usage in these projects. Their names and token counts are sent, never prompts or code.")
    names = sorted(projects)
    for number, name in enumerate(names, 1):
        folders = sorted(projects[name])
        more = f" and {counted(len(folders) - 1, 'more folder')}" if folders[1:] else ""
        print(plain(f"{number:>4}  {name}  ({folders[0]}{more})"))
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    while True:
        typed = typer.prompt("Numbers to leave out, or Enter to send all", default="", show_default=False)
        if set(chosen := typed.replace(",", " ").split()) <= numbered.keys():
            break
        print(f"Type numbers from 1 to {len(names)}, with spaces between them.")
    if chosen:
        change([glob.escape(folder) for number in chosen for folder in projects[numbered[number]]], remove=False)


def _projects(settings: Settings) -> dict[str, set[str]]:
    """Each project's folders."""
    folders = {part.folder for file in agents.all_files() for part in agents.readable_parts(file)}
    projects = defaultdict(set)
    for folder in folders:
        if folder and not settings.excludes(folder):
            projects[git.project_of(folder)].add(folder)
    return projects
