"""The set-up steps that the Connect page shows for a source."""

import json
import shlex
from dataclasses import dataclass

SHELL_PROFILE = "Add to your shell’s profile"


@dataclass(frozen=True)
class Recipe:
    title: str
    content: str  # What leaves the machine besides usage, in a few words. Empty if nothing does.
    note: str
    steps: tuple[tuple[str, str], ...]  # Where to put each text, and the text.


def otlp_variables(url: str, token: str) -> dict[str, str]:
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer {token}"}


def gemini_variables(prefix: str, url: str, token: str) -> dict[str, str]:
    """For Gemini CLI and its forks, which name the same settings under their own prefix."""
    settings = {
        "ENABLED": "true",
        "TARGET": "local",
        "OTLP_PROTOCOL": "http",
        "LOG_PROMPTS": "false",
        "OTLP_ENDPOINT": url,
    }
    return {f"{prefix}_TELEMETRY_{name}": value for name, value in settings.items()} | otlp_variables(url, token)


def as_json(settings: object) -> str:
    return json.dumps(settings, indent=2)


def as_exports(variables: dict[str, str]) -> str:
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def as_alias(program: str, variables: dict[str, str]) -> str:
    """An alias, because exported variables would also send other programs' telemetry to Spendweb."""
    settings = " ".join(f'{name}="{value}"' for name, value in variables.items())
    return f"alias {program}={shlex.quote(f'{settings} {program}')}"
