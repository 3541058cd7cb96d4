# shellcheck shell=sh disable=SC2154 # claude.sh runs this, and has set $line.
# A supervising agent. It repeats what the operator says, and asks for a note when it hands back.
block() {
    printf '%s' '```supervisor-actions\n{\"action\":\"'"${ACTION:-note}"'\",\"text\":\"'"$1"'\"}\n```'
}

# A command with markup in it, which fails.
look() {
    printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash",'
    printf '"input":{"command":"cat <b>log</b>"}}]}}\n'
    printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1",'
    printf '"is_error":true,"content":"Exit code 3"}]}}\n'
}

case $line in
    *'says:\n\nmisbehave'*) reply 'a\u001b[2Jb\rc\u009bd\u202ee\nseats: applied' ;;
    *'says:\n\n'*'hang"'*) exec sleep 600 ;;
    *'says:\n\n'*'crash"'*) exit 1 ;;
    *'says:\n\nada: look'*) look && reply Looked. ;;
    *'says:\n\ndrift'*) echo '{"type":"novel"}' && reply Drifted. ;;
    *'says:\n\n'*) reply "heard ${prompt#*'\n\n'}\\n$(block early)" ;;
    *'session with an operator'*) reply "Ready as ${WHO:-nobody}." ;;
    *) reply "Done.\\n$(block final)" ;;
esac
