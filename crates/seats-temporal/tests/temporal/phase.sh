#!/bin/sh
# Does a phase, and keeps a ledger beside the repository. The phase's id says how it behaves.
set -eu
cat >/dev/null
exec 9>>../lock-phase
flock --nonblock 9 || echo "$SEATS_PHASE $HOST twice" >>../ledger
echo "$SEATS_PHASE $HOST began" >>../ledger

mkdir -p src
touch "src/$SEATS_PHASE"
case $SEATS_PHASE in
    held) while [ -e ../hold ]; do sleep 0.1; done ;;
    strays) touch elsewhere ;;
    forgets) exit 0 ;;
esac
printf '{"packet":"%s","phase":"%s","attempt":"%s","head":"%s"}' \
    "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$(git rev-parse HEAD)" >"$SEATS_RECEIPT"
