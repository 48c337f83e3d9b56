"""Finds the server programs: the system's where they exist, otherwise conda-forge's, fetched once."""

import asyncio
import fcntl
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

from spendweb.runner.problems import Problem

OLDEST_POSTGRES = 15  # The schema uses NULLS NOT DISTINCT.
FETCHED_POSTGRES = 18
# Debian, Red Hat and Homebrew keep Postgres off PATH.
POSTGRES_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")
POSTGRES_PROGRAMS = ("postgres", "initdb", "pg_dump", "pg_restore")


def major_for_new_data(at_least: int) -> int:
    suitable = [major for major in _installed_postgres() if major >= at_least]
    return max(suitable, default=max(FETCHED_POSTGRES, at_least))


def postgres_programs(major: int) -> Path:
    """The folder of Postgres's programs. Existing data needs the major version that made it."""
    if installed := _installed_postgres().get(major):
        return installed
    remedy = f"Install PostgreSQL {major} (the package postgresql), or set SPENDWEB_DATABASE_URL."
    return fetched(f"postgresql-{major}", f"postgresql {major}.*", remedy)


def valkey_program() -> Path:
    if installed := shutil.which("valkey-server") or shutil.which("redis-server"):
        return Path(installed)
    remedy = "Install Valkey or Redis (the package valkey-server or redis-server), or set SPENDWEB_REDIS_URL."
    return fetched("valkey", "valkey-server >=8", remedy) / "valkey-server"


def _installed_postgres() -> dict[int, Path]:
    folders = [folder for pattern in POSTGRES_FOLDERS for folder in Path("/").glob(pattern)]
    if on_path := shutil.which("initdb"):
        folders.append(Path(on_path).resolve().parent)
    found = {}
    for folder in folders:
        if all((folder / program).exists() for program in POSTGRES_PROGRAMS) and _runnable(folder):
            banner = subprocess.run([folder / "postgres", "--version"], capture_output=True, text=True).stdout
            if (version := re.search(r"\) (\d+)", banner)) and int(version[1]) >= OLDEST_POSTGRES:
                found[int(version[1])] = folder
    return found


def _runnable(folder: Path) -> bool:
    """Under root, Postgres runs as another user, who must be able to reach its programs."""
    return os.geteuid() != 0 or all(part.stat().st_mode & stat.S_IXOTH for part in (folder, *folder.parents))


def cache_folder() -> Path:
    if chosen := os.environ.get("SPENDWEB_CACHE_DIR"):
        return Path(chosen).resolve()
    if os.geteuid() == 0:
        return Path("/var/cache/spendweb")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spendweb").resolve()


def fetched(name: str, requirement: str, remedy: str) -> Path:
    cache = cache_folder()
    prefix = cache / name
    umask = os.umask(0o022)  # The programs are no secret, and Postgres may run as another user.
    try:
        cache.mkdir(parents=True, exist_ok=True)
        _require_trusted(cache)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "complete").exists():
                print(f"Fetching {requirement} from conda-forge into {prefix} (once)", file=sys.stderr, flush=True)
                shutil.rmtree(prefix, ignore_errors=True)
                _install(requirement, prefix, remedy)
                (prefix / "complete").touch()
    except OSError as error:
        raise Problem(f"Cannot keep programs in {cache}: {error}. Set SPENDWEB_CACHE_DIR to another folder.") from error
    finally:
        os.umask(umask)
    return prefix / "bin"


def _require_trusted(cache: Path) -> None:
    """Nobody else may be able to swap the programs, in the folder itself or by renaming one above it."""
    for folder in (cache, *cache.parents):
        status = folder.stat()
        guarded = folder != cache and status.st_mode & stat.S_ISVTX
        if status.st_uid not in (0, os.geteuid()) or (status.st_mode & stat.S_IWOTH and not guarded):
            raise Problem(f"Other users can change {folder}. Set SPENDWEB_CACHE_DIR to a folder of your own.")


def _install(requirement: str, prefix: Path, remedy: str) -> None:
    # In a process of its own: py-rattler's threads outlive the call, and the runner forks.
    done = subprocess.run([sys.executable, "-P", "-m", __name__, requirement, prefix], stdout=sys.stderr.fileno())
    if done.returncode:
        raise Problem(f"{requirement} is not installed and could not be fetched. {remedy}")


async def _download(requirement: str, prefix: Path) -> None:
    import rattler

    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [requirement], gateway=gateway, virtual_packages=system)
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(f"Downloading {len(records)} packages, {megabytes:.0f} MB", flush=True)
        await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(_download(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # py-rattler's errors share no base class.
        sys.exit(f"conda-forge: {error}")
