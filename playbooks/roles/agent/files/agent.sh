#!/bin/sh
# agent.sh RUN_DIR WORK_DIR PROGRAMS NODE_JSON: starts the agent apart from this shell, and prints
# its address. Both folders go when it ends.
set -u
# shellcheck disable=SC2016
setsid sh -c '"$3/nictune-agent" "$4" "$1/jobs.json" agent 2>"$1/agent.log"
    if [ -e "$1/agent.address" ] || [ ! -d "$1" ]; then rm -rf "$1" "$2"; else : >"$1/agent.failed"; fi' \
    nictune-agent "$@" </dev/null >/dev/null 2>&1 &

for _ in $(seq 1200); do
    [ ! -e "$1/agent.address" ] || exec cat "$1/agent.address"
    if [ -e "$1/agent.failed" ] || [ ! -d "$1" ]; then break; fi
    sleep 0.05
done
echo "the agent did not start: $(tail -n 1 "$1/agent.log")" >&2
exit 1
