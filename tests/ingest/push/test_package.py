import re
import subprocess
import sys
import tomllib
from importlib import metadata
from zipfile import ZipFile

from packaging.requirements import Requirement

from tests.support.client import BUILD, build_client_package


def with_dependencies(requirements):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            distribution = metadata.distribution(requirement.name)
            yield distribution
            yield from with_dependencies(distribution.requires or ())


def test_the_wheel_runs_with_only_the_dependencies_that_it_declares(laptop, tmp_path):
    package, site = build_client_package(), tmp_path / "site"
    ZipFile(package.file).extractall(site)
    declared = tomllib.loads(BUILD.with_name("pyproject.toml").read_text())["project"]["dependencies"]
    for distribution in with_dependencies(declared):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(distribution.locate_file(top))
    laptop.write_session("a", "msg_a")

    def run(*arguments):
        # -S leaves out this environment's own packages.
        start = f"import sys; sys.path.append({str(site)!r}); import ingest.push.__main__"
        done = subprocess.run([sys.executable, "-S", "-c", start, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "in 1 file" in run("sync")
    assert run("--version") == f"spendweb-push {package.version}\n"
    assert re.fullmatch(r"[\d.]+\+g[0-9a-f]{8}", package.version)
