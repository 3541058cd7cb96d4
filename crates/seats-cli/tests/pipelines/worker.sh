#!/bin/sh
# Plays a plain command, claude or a gate, and keeps a ledger beside the repository.
# The start of the phase's id says how it behaves.
set -eu

case $1 in command | gate) role=$1 ;; *) role=claude ;; esac
case $SEATS_PHASE in
    slow*) trap 'sleep 0.3; exit 1' TERM ;;
    deaf*) trap '' TERM ;;
esac

note() { echo "$SEATS_PHASE $1" >>../ledger; }
as_claude() { [ "$role" != claude ] || printf '%s\n' "$@"; }

# Children inherit this lock, so it is free only when all of the last job is gone.
exec 9>>../busy
flock --nonblock --conflict-exit-code 75 9 || { [ $? = 75 ] && note overlap; }

read -r _ _ _ supervisor _ <"/proc/$PPID/stat"
cat "/proc/$$/stat" "/proc/$PPID/stat" "/proc/$supervisor/stat" >../family.new
mv ../family.new ../family

case $role in
    gate)
        note gate
        echo built >artefact
        sleep 0.1
        exit
        ;;
    claude) read -r brief ;;
    command) brief=$(cat) ;;
esac
case $brief in
    *'when its supervisor stopped'*SEATS_DONE*) note start-after-loss ;;
    *'attempt stalled'*SEATS_DONE*) note start-after-stall ;;
    *SEATS_DONE*) note start ;;
    *) exit 1 ;; # Its supervisor died while writing the brief.
esac

init='{"type":"system","subtype":"init","session_id":"thread"}'

# It asks the journal, since the attempt that was told of the stall may have been killed at once.
case $SEATS_PHASE in stalls*)
    log=$("$SEATS" pipeline log ../pipeline.toml)
    case $log in *"$SEATS_PHASE: STALLED (restart)"*) ;; *)
        as_claude "$init"
        while read -r line; do
            case $line in
                *'"interrupt"'*) as_claude '{"type":"control_response"}' ;;
                *'showed no progress'*) note nudged ;;
            esac
        done
        exit 1
        ;;
    esac
    ;;
esac

# Within a tool call, where the model's short window does not apply.
as_claude "$init" '{"type":"assistant","message":{"id":"m","content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"work"}}]}}'
mkdir -p src
echo "$SEATS_ATTEMPT" >>"src/$SEATS_PHASE"
case $SEATS_PHASE in
    *held*) until [ -e ../released ] || [ ! -e ../ledger ]; do sleep 0.05; done ;;
    *) sleep 0.2 ;;
esac

head=$(git rev-parse HEAD)
printf '{"packet":"%s","phase":"%s","attempt":"%s","head":"%s"}' \
    "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$head" >"$SEATS_RECEIPT"
note receipt
sleep 0.05
as_claude '{"type":"result","is_error":false,"result":"Done."}'
