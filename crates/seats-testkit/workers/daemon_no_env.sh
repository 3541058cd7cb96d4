# shellcheck shell=sh
fork_again() {
    (enlist; exec env -i sleep 120) &
}

leader() {
    silently exec env -i setsid /bin/sh "$0" fork_again &
    wait
    ready 2
}

perform
