"""Makes format-1.zip, a backup of made-up usage, with an install of commit 3b40793:

python -m tests.upgrade.make_backup /path/to/that/install/bin
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.live import Live, with_descendants
from tests.support.usage import usage_record
from tests.upgrade import usage

RENAME = """
from ingest.ledger import projects
projects.rename(projects.find({!r}), {!r})
"""
ERASE = """
from django.utils import timezone
from spendweb.accounts.erasure import erase
erase(User.objects.get(email="gone@example.com"), now=timezone.now(), actor=None)
"""


def fill(live):
    people = ("mover", "script", "metrics", "gone", "waiting")
    tokens = {name: live.push_token(f"{name}@example.com") for name in people} | {"admin": live.admin_token}
    tokens["charged"] = live.push_token("charged@example.com", None)
    collector = {"email": "collector@example.com", "billing": "metered", "bot": True, "collector": True}
    tokens["collector"] = live.call("POST", "/api/v1/tokens", json=collector)["token"]

    def report(name, *records):
        live.call("POST", "/api/v1/usage", tokens[name], json={"records": records})
        live.spend()

    for billing in ("metered", "subscription"):
        live.call("POST", f"/api/v1/uploads?billing={billing}", tokens["mover"], content=usage.transcript("june"))
        live.spend()
    report("script", *usage.RECORDS)
    live.manage("shell", "--command", RENAME.format("first", "middle"))
    report("script", usage_record("middle", project="middle"))
    live.manage("shell", "--command", RENAME.format("middle", "last"))
    report("charged", usage_record("1", cost_usd="0.27", cost_kind="exact"))
    report("gone", usage_record("1"))
    live.manage("shell", "--command", ERASE)
    for export in usage.METRICS:
        live.call("POST", "/v1/metrics", tokens["metrics"], json=export)
    live.call("POST", "/v1/logs", tokens["collector"], json=usage.event("collected"))
    live.spend()
    return tokens


if __name__ == "__main__":
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder, Live(Path(folder), programs=Path(sys.argv[1])) as live:
        tokens = fill(live)
        workers = with_descendants(live.child("uploads-worker"))
        for worker in workers:
            worker.suspend()
        live.call("POST", "/api/v1/usage", tokens["waiting"], json={"records": [usage_record("1")]})
        (here / "format-1.zip").unlink(missing_ok=True)
        live.spendweb("backup", here.absolute() / "format-1.zip")
        for worker in workers:
            worker.resume()
    (here / "made-up-tokens.json").write_text(json.dumps(tokens, indent=2) + "\n")
