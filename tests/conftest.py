"""Every pytest process gets a private Postgres and Valkey. No setting from outside reaches the tests."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
import redis
from django.core.cache import cache
from hypothesis import settings as hypothesis_settings

from spendweb.runner import postgres, valkey
from spendweb.runner.children import Family
from spendweb.runner.folder import DataFolder
from tests.support.live import Live

FOLDER = pytest.StashKey[DataFolder]()

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fault-rounds", type=int, default=1, help="How often the fault run repeats each fault.")
    parser.addoption("--fault-seed", type=int, default=1, help="Decides the order and timing of the faults.")


def pytest_configure(config):
    if config.getoption("numprocesses", None):
        return  # xdist's controller runs no test, and its workers would inherit these settings in place of their own.
    for name in [name for name in os.environ if name.startswith("SPENDWEB_") and name != "SPENDWEB_CACHE_DIR"]:
        del os.environ[name]
    if os.geteuid() != 0:  # Root's cache is outside HOME already.
        os.environ.setdefault("SPENDWEB_CACHE_DIR", str(config.rootpath / ".cache/servers"))

    folder = config.stash[FOLDER] = DataFolder(Path(tempfile.mkdtemp(prefix="spendweb-test-")))
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    cleanup.callback(shutil.rmtree, folder.path)
    cleanup.enter_context(folder.held())
    cleanup.enter_context(folder.reachable())
    os.environ.update(
        DJANGO_SETTINGS_MODULE="spendweb.settings",
        SPENDWEB_SECRET_KEY=folder.secret_key(),
        SPENDWEB_DATABASE_URL=postgres.database_url(folder),
        SPENDWEB_REDIS_URL=valkey.redis_url(folder),
    )
    django.setup()
    # The real hasher is slow on purpose.
    django.conf.settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture(scope="session")
def _servers(pytestconfig):
    with Family(pytestconfig.stash[FOLDER].children_record) as family:
        yield family


@pytest.fixture(scope="session")
def django_db_modify_db_settings(pytestconfig, _servers):
    """pytest-django asks for this before it makes the test database, so tests without one start no Postgres."""
    with postgres.running(pytestconfig.stash[FOLDER], _servers, durable=False):
        yield


@pytest.fixture(scope="session")
def redis_client(pytestconfig, _servers):
    with redis.Redis.from_url(valkey.start(pytestconfig.stash[FOLDER], _servers)) as client:
        yield client


@pytest.fixture(autouse=True)
def _empty_redis(redis_client):
    redis_client.flushall()


@pytest.fixture(autouse=True)
def _empty_cache_table(request, django_db_blocker):
    """After a test that commits, Django empties only its models' tables. Counts of failed sign-ins would be left."""
    yield
    marker = request.node.get_closest_marker("django_db")
    if (marker and marker.kwargs.get("transaction")) or "live_server" in request.fixturenames:
        with django_db_blocker.unblock():
            cache.clear()


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """One real `spendweb up` for all end-to-end tests. They share its data, so each uses people of its own."""
    with Live(tmp_path_factory.mktemp("live")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Per module: while Playwright runs, its event loop makes Django refuse database calls in this process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        program = next(filter(None, map(shutil.which, names)), None)
        if program is None:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("No browser. Install the package chromium, or run `.venv/bin/playwright install chromium`.")
        # That loop only serves Playwright's own calls, so the database is safe to use beside it.
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
            yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def page(browser, live):
    """A signed-out tab on `live`. A script error or a blocked resource fails the test."""
    with browser.new_context(base_url=live.url, viewport={"width": 1280, "height": 900}) as context:
        tab = context.new_page()
        errors = []
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield tab
    assert errors == []
