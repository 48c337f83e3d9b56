"""How each agent is paid for. It applies to the requests whose transcript does not show the sign-in."""

from ingest.push import agents
from ingest.push.problems import Problem
from ingest.push.settings import Settings
from ingest.records import Billing
from ingest.sources.agents import AGENTS

CHOICES = {
    "1": (Billing.METERED, "Pay per use (an API key or a cloud account)"),
    "2": (Billing.SUBSCRIPTION, "A subscription"),
    "3": (Billing.UNKNOWN, "It varies, or I don’t know"),
}


def from_options(options: list[str]) -> dict[str, Billing]:
    declared: dict[str, Billing] = {}
    for option in sorted(options, key=lambda option: "=" in option):  # One agent's answer beats the general one.
        agent, _, way = (word.strip() for word in option.lower().rpartition("="))
        if agent and agent not in AGENTS:
            raise Problem(f"There is no agent {agent}. Choose from {', '.join(AGENTS)}.")
        if way not in list(Billing):
            raise Problem(f"--billing takes metered, subscription or unknown, not {way}.")
        declared |= dict.fromkeys([agent] if agent else AGENTS, Billing(way))
    return declared


def ask(names: list[str], settings: Settings, token_billing: str) -> dict[str, Billing]:
    from rich.prompt import Prompt

    if names:
        print("How is each agent paid for?", *(f"  {key}  {label}" for key, (_, label) in CHOICES.items()), sep="\n")
    keys = {way.value: key for key, (way, _) in CHOICES.items()}
    answers = {}
    for name in names:
        default = keys.get(settings.billing.get(name, token_billing), "3")
        answers[name] = CHOICES[Prompt.ask(agents.title(name), choices=list(CHOICES), default=default)][0]
    return answers


def apply(settings: Settings, answers: dict[str, Billing]) -> None:
    settings.billing = {name: way for name, way in (settings.billing | answers).items() if way != Billing.UNKNOWN}
    settings.asked_billing = sorted({*settings.asked_billing, *answers})
