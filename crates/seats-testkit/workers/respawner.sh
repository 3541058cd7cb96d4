# shellcheck shell=sh
respawn() {
    trap '' TERM
    enlist
    left=24
    while [ $((left -= 1)) -ge 0 ]; do
        detach linger
        sleep 0.09
    done
}

leader() {
    detach respawn
    ready 3
}

perform
