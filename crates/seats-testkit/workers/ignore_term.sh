# shellcheck shell=sh
leader() {
    trap '' TERM
    silently linger &
    ready 2
}

perform
