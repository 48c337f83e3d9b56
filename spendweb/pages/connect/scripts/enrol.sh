#!/bin/sh
# Connects this machine's user to Spendweb. It is safe to run again, and then also updates the client.
set -eu

email=${SPENDWEB_EMAIL:-} # Fill this in from your device management. If it is empty, git's user.email is used.
user=${SPENDWEB_USER:-}   # By default, whoever is signed in.

if [ "$(id -u)" -ne 0 ]; then
  set --
elif [ "$(uname)" = Darwin ]; then
  user=${user:-$(stat -f %Su /dev/console)}
  case $user in root | loginwindow | _*) echo "Nobody is signed in. Run this again later." >&2 && exit 1 ;; esac
  set -- launchctl asuser "$(id -u "$user")" sudo -H -u "$user"
else
  user=${user:-$(loginctl list-users --no-legend | awk '$1 >= 1000 && $1 < 60000 || $1 > 65535 { print $2; exit }')}
  [ -n "$user" ] || { echo "Nobody is signed in. Run this again later, or set SPENDWEB_USER." >&2 && exit 1; }
  set -- runuser -u "$user" -- env "XDG_RUNTIME_DIR=/run/user/$(id -u "$user")"
fi

# The key goes through standard input, where other users cannot see it.
"$@" sh -seu "$email" <<'AS_THE_USER'
cd "$HOME"
export SPENDWEB_EMAIL="$1" SPENDWEB_ENROLMENT_KEY={{ key }}
installer=$(curl -fsS {{ installer }})
sh -c "$installer" install.sh enrol
AS_THE_USER
