#!/bin/sh
# Goes in front of each worker's script. The result is run as `sh FOLDER/worker.sh ROLE`, where ROLE
# is "stay" or "exit" for the leader, and the name of a function for a process that it detaches.
role=$1
folder=${0%/*}

# Records this process. Its start time is in the line, and tells it from a later one with its pid.
enlist() {
    read -r stat </proc/self/stat && echo "$stat" >>"$folder/processes" || exit 1
}

# Outlasts any test, but not a test that was killed before it could clean up.
linger() {
    enlist
    exec sleep 120
}

silently() {
    exec </dev/null >/dev/null 2>&1
    "$@"
}

# Runs one of the script's functions in a new session.
detach() {
    silently exec setsid /bin/sh "$0" "$1" &
}

await_processes() {
    while [ "$(wc -l <"$folder/processes")" -lt "$1" ]; do sleep 0.01; done
}

# Waits until that many processes have enlisted, the leader among them, and says so.
ready() {
    await_processes "$1"
    echo ready
    echo ready >"$folder/ready"
}

# Called last, once the script has defined `leader`.
perform() {
    case $role in
        stay) enlist; leader; exec sleep 120 ;;
        exit) enlist; leader; exit 0 ;;
        *) "$role" ;;
    esac
}
