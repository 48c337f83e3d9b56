"""The agents whose files spendweb-push finds. A new agent is one package, imported and listed here."""

from ingest.sources.amp import source as amp
from ingest.sources.claude_code import source as claude_code
from ingest.sources.cline import source as cline
from ingest.sources.codex import source as codex
from ingest.sources.copilot_cli import source as copilot_cli
from ingest.sources.droid import source as droid
from ingest.sources.gemini_cli import source as gemini_cli
from ingest.sources.goose import source as goose
from ingest.sources.kilo import source as kilo
from ingest.sources.opencode import source as opencode
from ingest.sources.pi import source as pi
from ingest.sources.qwen_code import source as qwen_code
from ingest.sources.tade import source as tade

_MODULES = (claude_code, codex, gemini_cli, opencode, copilot_cli, pi, qwen_code, cline, kilo, goose, amp, droid, tade)

AGENTS = {module.SOURCE.name: module.SOURCE for module in _MODULES}
VARIABLES = tuple(sorted({name for agent in AGENTS.values() for name in agent.variables}))
