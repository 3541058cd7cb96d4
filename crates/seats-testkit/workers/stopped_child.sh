# shellcheck shell=sh
# Lets the stopped child end by itself if nothing kills it.
wake_later() {
    enlist
    linger &
    wait
    # A stopped process keeps its pid unless it was killed, and a stray SIGCONT does no harm.
    kill -CONT "$1"
}

leader() {
    # The kernel hangs up on a group that is orphaned with a stopped member.
    trap '' HUP
    silently linger &
    child=$!
    await_processes 2
    kill -STOP "$child"
    silently wake_later "$child" &
    ready 4
}

perform
