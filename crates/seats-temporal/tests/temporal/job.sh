#!/bin/sh
# One run's work. It leaves a daemon, ignores SIGTERM, and keeps a ledger in the current folder.
set -eu
trap '' TERM
note() { echo "$job $HOST $1" >>ledger; }
job=$1

# Every process of the job inherits this lock, so it is free only when all of them are gone.
exec 9>>"lock-$job"
flock --nonblock 9 || note twice
setsid sleep 600 </dev/null >/dev/null 2>&1 &
note began

if [ -e "hold-$HOST" ]; then
    note held
    while [ -e "hold-$HOST" ]; do sleep 0.1; done
fi
sleep 0.2
kill -KILL $! # or each run would wait out its grace period
note ended
printf %s "$HOST"
