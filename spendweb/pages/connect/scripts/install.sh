#!/bin/sh
# Installs spendweb-push for this user, in ~/.local/bin, and runs it with the given arguments or else with `setup`.
set -eu

# In a function, so that a download that was cut short runs nothing.
main() {
  export SPENDWEB_URL={{ url }}
  bin=$HOME/.local/bin
  if [ "$("$bin/spendweb-push" --version 2>/dev/null)" != "spendweb-push "{{ version }} ]; then
    uv=$(command -v uv || echo "$bin/uv")
    if [ ! -x "$uv" ]; then
      echo "Installing uv, which gives spendweb-push a Python of its own if it needs one."
      installer=$(curl -fsSL https://astral.sh/uv/install.sh)
      UV_INSTALL_DIR=$bin UV_NO_MODIFY_PATH=1 sh -c "$installer" </dev/null
    fi
    UV_NATIVE_TLS=1 UV_TOOL_BIN_DIR=$bin "$uv" tool install --quiet --force --compile-bytecode --python '>=3.11' \
      {{ requirement }} </dev/null
    case ":$PATH:" in
      *":$bin:"*) ;;
      *) UV_TOOL_BIN_DIR=$bin "$uv" tool update-shell </dev/null || echo "Add $bin to your PATH." ;;
    esac
  fi
  # Standard input is this script, so the questions need the terminal itself.
  if [ $# -eq 0 ] && (: </dev/tty) 2>/dev/null; then
    exec "$bin/spendweb-push" setup </dev/tty
  fi
  [ $# -gt 0 ] || set -- setup
  exec "$bin/spendweb-push" "$@" </dev/null
}

main "$@"
