"""Reads GitHub's and GitLab's webhooks and the output of `gh pr list`. Titles, texts and authors are never decoded."""

import json
import re
from datetime import datetime
from typing import Literal, TypeVar

import msgspec
from django.core.exceptions import ValidationError
from msgspec import Struct

from spendweb.insights.models import PullRequestState
from spendweb.insights.pull_requests.events import Event

Payload = TypeVar("Payload")

GH_FIELDS = "number,url,state,headRefName,headRepository,headRepositoryOwner,closedAt,updatedAt"
GH_COMMAND = f"gh pr list --state all --limit 5000 --json {GH_FIELDS} > pull-requests.json"
MOST_IN_A_FILE = 20_000
DELETED_FORK = "(deleted fork)"  # It matches no project, and keeps a fork's `main` apart from the repository's.
GH_URL = re.compile(r"(?P<host>https?://[^/]+)/(?P<path>[^/]+/[^/]+)/pull/\d+")


class _GitHubRepository(Struct):
    html_url: str
    default_branch: str = ""


class _GitHubBranch(Struct):
    ref: str
    repo: _GitHubRepository | None = None  # Null once a fork is deleted.


class _GitHubPullRequest(Struct):
    number: int
    state: Literal["open", "closed"]
    head: _GitHubBranch
    updated_at: datetime
    closed_at: datetime | None = None
    merged_at: datetime | None = None


class _GitHubEvent(Struct):
    pull_request: _GitHubPullRequest
    repository: _GitHubRepository


def github_event(body: bytes) -> Event:
    event = _decode(body, _GitHubEvent, "This is not a pull_request event from GitHub")
    pull, repository = event.pull_request, event.repository
    return Event(
        repository.html_url,
        pull.number,
        pull.head.ref,
        PullRequestState.MERGED.value if pull.merged_at else pull.state,
        ended_at=pull.merged_at or pull.closed_at,
        updated_at=pull.updated_at,
        fork=pull.head.repo.html_url if pull.head.repo else DELETED_FORK,
        default_branch=repository.default_branch,
    )


class _GitLabProject(Struct):
    web_url: str
    default_branch: str | None = None


class _GitLabMergeRequest(Struct):
    iid: int
    state: Literal["opened", "locked", "closed", "merged"]
    source_branch: str
    updated_at: str
    target: _GitLabProject
    source: _GitLabProject | None = None
    action: str = ""


class _GitLabEvent(Struct):
    object_attributes: _GitLabMergeRequest


def gitlab_event(body: bytes) -> Event | None:
    """GitLab does not say when a merge request ended, so only the event that ends it can give that time."""
    merge = _decode(body, _GitLabEvent, "This is not a merge request event from GitLab").object_attributes
    has_ended = merge.state in (PullRequestState.CLOSED, PullRequestState.MERGED)
    if has_ended and merge.action not in ("close", "merge"):
        return None
    try:
        at = datetime.fromisoformat(merge.updated_at.replace(" UTC", "Z"))  # GitLab's docs show both spellings.
    except ValueError:
        raise ValidationError("The event's updated_at is not a time.") from None
    return Event(
        merge.target.web_url,
        merge.iid,
        merge.source_branch,
        merge.state if has_ended else PullRequestState.OPEN.value,
        ended_at=at,
        updated_at=at,
        fork=merge.source.web_url if merge.source else DELETED_FORK,
        default_branch=merge.target.default_branch or "",
    )


class _Named(Struct):
    name: str = ""
    login: str = ""


class _ListedPullRequest(Struct, rename="camel"):
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    head_ref_name: str
    head_repository: _Named | None = None
    head_repository_owner: _Named | None = None
    closed_at: datetime | None = None
    merged_at: datetime | None = None
    updated_at: datetime | None = None


def gh_list_events(file: bytes) -> list[Event]:
    # PowerShell saves redirected output as UTF-16, or as UTF-8 with a byte order mark.
    text = file.decode(json.detect_encoding(file), "replace")
    listed = _decode(text, list[_ListedPullRequest], f"Make the file with `{GH_COMMAND}`. This one differs")
    if not 0 < len(listed) <= MOST_IN_A_FILE:
        raise ValidationError(f"The file lists {len(listed):,} pull requests. It must list 1 to {MOST_IN_A_FILE:,}.")
    return [_listed_event(pull) for pull in listed]


def _listed_event(pull: _ListedPullRequest) -> Event:
    if not (url := GH_URL.fullmatch(pull.url)):
        raise ValidationError(f"The url of pull request {pull.number} does not name a repository.")
    owner, head, fork = pull.head_repository_owner, pull.head_repository, ""
    if owner:
        fork = f"{url['host']}/{owner.login}/{head.name}" if head and head.name and owner.login else DELETED_FORK
    ended_at = None if pull.state == "OPEN" else pull.merged_at or pull.closed_at
    repository = f"{url['host']}/{url['path']}"
    return Event(repository, pull.number, pull.head_ref_name, pull.state.lower(), ended_at, pull.updated_at, fork)


def _decode(body: bytes | str, shape: type[Payload], problem: str) -> Payload:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValidationError(f"{problem}: {str(error)[:200]}.") from None
