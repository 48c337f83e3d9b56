#!/bin/sh
# Runs the client inside the real Claude Code and Codex, against a mock model server. It needs Linux, root and npm.
# The agents call out by default, so they get a network with only loopback, and a copy of /etc for managed settings.
# Usage, in the project, after `make test`: tests/real_agents/run.sh [PYTEST OPTIONS]
set -eu

if [ "${1:-}" != --isolated ]; then
  if [ -z "${AGENT_PACKAGES:-}" ]; then
    AGENT_PACKAGES=$PWD/.cache/agents/node_modules
    npm install --silent --ignore-scripts --prefix .cache/agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
  fi
  scratch=$(mktemp -d)
  trap 'rmdir "$scratch"' EXIT
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOME="$scratch" AGENT_PACKAGES="$AGENT_PACKAGES" \
    unshare --net --mount --pid --fork --kill-child --mount-proc sh "$0" --isolated "$@"
  exit
fi

shift
ip link set lo up
mount -t tmpfs tmpfs "$HOME"
mkdir "$HOME/etc" "$HOME/work"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$HOME/etc,workdir=$HOME/work" /etc
AGENTS_ARE_ISOLATED=1 .venv/bin/python -m pytest -p no:cacheprovider tests/real_agents "$@"
