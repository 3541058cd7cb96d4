#!/bin/sh
# Stands in for claude: takes the prompt into $prompt, starts a turn, and runs $SCRIPT.
# shellcheck disable=SC2034,SC2317,SC2329 # $SCRIPT uses what is defined here.
reply() {
    printf '{"type":"result","is_error":false,"result":"%s"}\n' "$1"
}

# Asks to run a command, and leaves "allow" or "deny" in $answer.
ask() {
    printf '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool",'
    printf '"tool_name":"Bash","input":{"command":"%s"}}}\n' "$1"
    read -r line
    case $line in *'"allow"'*) answer=allow ;; *) answer=deny ;; esac
}

read -r line
prompt=${line#*\"content\":\"}
prompt=${prompt%%\"*}
echo '{"type":"system","subtype":"init","session_id":"thread"}'
eval "$SCRIPT"
