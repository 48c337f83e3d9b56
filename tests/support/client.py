"""The client's wheel, as the checkout's code builds it now."""

import fcntl
import runpy
from functools import cache
from pathlib import Path

from spendweb.devices import client_package

BUILD = Path(__file__).parents[2] / "client" / "build.py"


@cache
def build_client_package():
    build = runpy.run_path(str(BUILD))
    with BUILD.open() as lock:  # Parallel test processes share the folder.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (package := client_package.current()) or package.version != build["client_version"]():
            build["build_client"](client_package.DIST)
    return client_package.current()
