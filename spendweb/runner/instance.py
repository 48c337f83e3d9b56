"""An instance's SPENDWEB_ variables, and the private servers that stand in for those not given."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spendweb.runner import postgres, valkey
from spendweb.runner.children import Family
from spendweb.runner.folder import DataFolder, InUse, default_path
from spendweb.runner.problems import Problem

DATABASE_URL, REDIS_URL = "SPENDWEB_DATABASE_URL", "SPENDWEB_REDIS_URL"
SECRET_KEY, PUBLIC_URL = "SPENDWEB_SECRET_KEY", "SPENDWEB_PUBLIC_URL"
GRPC_PORT = "SPENDWEB_GRPC_PORT"


class NoInstance(Problem):
    """The folder holds no data, and no variable names a database."""


def given_variables() -> dict[str, str]:
    """The SPENDWEB_ variables that are set, with each NAME_FILE read into NAME."""
    given = {name: value.strip() for name, value in os.environ.items() if name.startswith("SPENDWEB_")}
    for name in [name for name in given if name.endswith("_FILE") and given[name]]:
        try:
            given[name.removesuffix("_FILE")] = Path(given.pop(name)).read_text().strip()
        except OSError as error:
            raise Problem(f"{name} cannot be read: {error.strerror}.") from error
    return {name: value for name, value in given.items() if value}


def for_demo(given: dict[str, str]) -> dict[str, str]:
    """A demo's made-up data reaches no real database, broker or mailbox."""
    real = (DATABASE_URL, REDIS_URL, "SPENDWEB_REPLICA_URL", "SPENDWEB_EMAIL_URL", "SPENDWEB_OIDC_ISSUER")
    return {name: value for name, value in given.items() if name not in real}


@contextmanager
def servers(folder: DataFolder, family: Family, given: dict[str, str]) -> Iterator[dict[str, str]]:
    """Start what `given` does not name, in a folder that the caller holds, and give the complete variables."""
    variables = dict(given)
    with ExitStack() as stack:
        if DATABASE_URL not in given:
            variables[DATABASE_URL] = stack.enter_context(postgres.running(folder, family))
        if REDIS_URL not in given:
            variables[REDIS_URL] = valkey.start(folder, family)
        if SECRET_KEY not in given:
            variables[SECRET_KEY] = folder.secret_key()
        yield variables


@contextmanager
def selected(data_dir: Path | None) -> Iterator[dict[str, str]]:
    """The variables of the instance that a command is about. A stopped one has its servers started meanwhile."""
    given = given_variables()
    if data_dir is None and given.keys() >= {DATABASE_URL, REDIS_URL, SECRET_KEY}:
        yield given
        return
    folder = DataFolder(data_dir or default_path())
    if not folder.exists():
        raise _no_instance(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.held())
        except InUse:
            variables = given | folder.announced()
        else:
            given = for_demo(given) if folder.demo_mark.exists() else given
            if not (folder.postgres.exists() or DATABASE_URL in given):
                raise _no_instance(folder)
            stack.enter_context(folder.reachable())
            family = stack.enter_context(Family(folder.children_record))
            variables = stack.enter_context(servers(folder, family, given))
        yield variables


def _no_instance(folder: DataFolder) -> NoInstance:
    return NoInstance(f"There is no Spendweb in {folder.path}. Run `spendweb up` first, or set SPENDWEB_DATA_DIR.")
