# shellcheck shell=sh
child() {
    enlist
    linger &
    wait
}

leader() {
    silently child &
    ready 3
}

perform
