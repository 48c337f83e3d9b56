"""The Compose file as the real `docker-compose config` reads it. No container is started."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import from_conda

ROOT = Path(__file__).parents[2]


@pytest.fixture
def services(tmp_path):
    def services(**variables):
        for name in ("docker-compose.yml", "compose-defaults.env"):
            shutil.copy(ROOT / name, tmp_path)
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        command = [from_conda("docker-compose"), "config", "--format", "json"]
        done = subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.replace("$$", "$"))["services"]  # It prints each literal $ twice.

    return services


def test_by_default_spendweb_uses_the_servers_of_the_file(services):
    found = services(SPENDWEB_SECRET_KEY="k" * 64, POSTGRES_PASSWORD="p@ss/word")
    web = found["web"]["environment"]
    assert {"postgres", "redis", "prepare", "web", "grpc", "uploads-worker", "jobs-worker", "scheduler"} == set(found)
    assert web["SPENDWEB_DATABASE_URL"] == "postgresql://spendweb@postgres/spendweb"
    assert web["PGPASSWORD"] == found["postgres"]["environment"]["POSTGRES_PASSWORD"] == "p@ss/word"


def test_servers_named_in_the_env_file_replace_them_and_a_dollar_sign_stays(services):
    given = {
        "SPENDWEB_SECRET_KEY": "a$key${with}dollars",
        "SPENDWEB_DATABASE_URL": "postgresql://me:pa$word@db.example.com/spend",
        "SPENDWEB_REDIS_URL": "rediss://cache.example.com?db=2",
    }
    found = services(**given)
    assert not {"postgres", "redis"} & set(found)
    for service in found.values():
        assert given.items() <= service["environment"].items()
