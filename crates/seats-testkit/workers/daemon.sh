# shellcheck shell=sh
fork_again() {
    linger &
}

leader() {
    detach fork_again
    wait
    ready 2
}

perform
