# shellcheck shell=sh
leader() {
    detach linger
    ready 2
}

perform
