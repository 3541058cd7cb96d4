# shellcheck shell=sh
leader() {
    linger &
    ready 2
    exit 0
}

perform
