"""Git remotes in one spelling, without their credentials."""

import re

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>[\w.-]+|\[[0-9a-f:]+\])(?::\d*)?/(?P<path>[^?#@]*)", re.I)
_SCP = re.compile(r"(?:.*@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>[^?#@]*)")
_BARE = re.compile(r"(?P<host>\w[\w.-]*|\[[0-9a-f:]+\])/(?P<path>[^?#@]*)")
_PATH = re.compile(r"[\w.~%+/-]{1,300}")
# Forges that serve SSH at another address than HTTPS.
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
# Bitbucket Server puts /scm/ before the project and repository in HTTPS remotes, after its context path if it has one.
_BITBUCKET_HTTP = re.compile(r"\A(?:[^/]+/)?scm/(?=[^/]+/[^/]+\Z)")
_AZURE_SSH = re.compile(r"\Assh\.dev\.azure\.com/v3/([^/]+/[^/]+)/")
MAX_REMOTE_LENGTH = 2000


def host_and_path(remote: str) -> str:
    """`example.com/acme/shop` for every spelling of that remote, this one included; empty for a local or odd one."""
    if len(remote) > MAX_REMOTE_LENGTH:
        return ""
    address = re.sub(r"[?#][^@]*\Z", "", remote.strip())
    found = _URL.fullmatch(address) or _SCP.fullmatch(address) or _BARE.fullmatch(address)
    if not found or len(found["host"]) > 253:
        return ""
    path = found["path"].lower().strip("/").removesuffix(".git").rstrip("/")
    if not _PATH.fullmatch(path):
        return ""
    host = _SSH_HOSTS.get(found["host"].lower(), found["host"].lower())
    if host not in _SSH_HOSTS.values():
        path = _BITBUCKET_HTTP.sub("", path)
    return _AZURE_SSH.sub(r"dev.azure.com/\1/_git/", f"{host}/{path}")


def project_key(name: str) -> str:
    """A name that spells a remote becomes that remote. Any other stays as it is."""
    remote = host_and_path(name)
    return remote if "." in remote.partition("/")[0] else name
