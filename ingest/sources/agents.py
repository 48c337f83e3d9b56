"""The agents whose files spendweb-push finds. A new agent is one package and one entry here."""

from ingest.sources.claude_code.source import SOURCE as CLAUDE_CODE
from ingest.sources.codex.source import SOURCE as CODEX
from ingest.sources.copilot_cli.source import SOURCE as COPILOT_CLI
from ingest.sources.gemini_cli.source import SOURCE as GEMINI_CLI
from ingest.sources.opencode.source import SOURCE as OPENCODE
from ingest.sources.pi.source import SOURCE as PI

AGENTS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX, GEMINI_CLI, OPENCODE, COPILOT_CLI, PI)}
VARIABLES = tuple(sorted({name for agent in AGENTS.values() for name in agent.variables}))
