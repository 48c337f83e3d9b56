"""Other people's real programs for `make integration`, installed on first use and run on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from spendweb.runner.children import Child, stop
from spendweb.runner.problems import Problem
from spendweb.runner.programs import cache_folder, fetched
from tests.support.live import wait_for


def unavailable(reason):
    """A developer's machine may lack a program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def from_conda(package, program=None):
    try:
        return fetched(package, package, "Check that this machine reaches conda-forge.") / (program or package)
    except Problem as problem:
        unavailable(str(problem))


def from_npm(package, version):
    """The folder whose node_modules holds the package."""
    folder = cache_folder() / f"npm-{package.replace('/', '-')}-{version}"
    if not (folder / "complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = [from_system("npm", "npm"), "install", "--ignore-scripts", "--prefix", folder, f"{package}@{version}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            unavailable(f"npm could not install {package}: {done.stderr[-300:]}")
        (folder / "complete").touch()
    return folder


def from_system(program, package):
    return shutil.which(program) or unavailable(f"{program} is missing. Install the package {package}.")


@contextmanager
def serving(command, port, folder, variables=None, **identity):
    """Runs a server until the block ends, with `folder` as its HOME. Its output goes to a log there."""
    log = folder / f"{port}.log"
    with log.open("ab") as output:
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)} | (variables or {})
        options = {"env": environment, "cwd": folder, "stdout": output, "stderr": output} | identity
        child = Child(str(command[0]), [str(word) for word in command], options)
        child.start()

    def listens():
        assert child.process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listens, child.name)
        yield child
    finally:
        stop([child])


def certificate(folder, name="localhost"):
    """The files of a self-signed certificate and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = [from_system("openssl", "openssl"), "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run([*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    return files
