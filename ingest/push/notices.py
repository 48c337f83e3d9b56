"""What a sync in the background has to tell the person. The next hook shows it inside the agent."""

from ingest.push import disk

NOTE = "notices.json"
DAILY, MONTHLY = 86_400, 30 * 86_400


def replace(notices: dict[str, int]) -> None:
    """Takes each text with the seconds after which to show it again."""
    earlier = disk.read_note(NOTE)
    if notices.keys() != earlier.keys():
        disk.write_note(NOTE, {text: earlier.get(text, [0, repeat]) for text, repeat in notices.items()})


def add(text: str) -> None:
    """It stays until a sync replaces it."""
    disk.write_note(NOTE, {text: [0, DAILY]} | disk.read_note(NOTE))


def take_due(now: float) -> list[str]:
    notices = disk.read_note(NOTE)
    due = [text for text, (shown_at, repeat) in notices.items() if now - shown_at >= repeat]
    if due:
        disk.write_note(NOTE, notices | {text: [now, notices[text][1]] for text in due})
    return due
