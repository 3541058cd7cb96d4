#!/bin/sh
# Stands in for claude, `codex app-server` or `codex exec`, whichever its arguments ask for, and
# runs $SCRIPT, which is written in the words defined here.
# shellcheck disable=SC2317,SC2329 # The functions are called from $SCRIPT.
case $1 in
    app-server | exec) cli=$1 ;;
    *) cli=claude ;;
esac

# Reads up to the next line that holds $1, and leaves it in $line.
await() {
    while read -r line; do
        case $line in *"$1"*) return ;; esac
    done
    exit 9
}

respond() {
    id=${line#*\"id\":}
    echo "{\"id\":${id%%[,\}]*},\"result\":$1}"
}

# Prints $1 bytes with no newline.
filler() {
    head -c "$1" /dev/zero | tr '\0' x
}

handshake() {
    [ "$cli" = app-server ] || return 0
    await '"initialize"' && respond '{}'
    await '"thread/start"' && respond '{"thread":{"id":"thread"}}'
}

# Leaves the message with the prompt in $line.
start_turn() {
    case $cli in
        claude) await '"user"' && echo '{"type":"system","subtype":"init","session_id":"thread"}' ;;
        exec) line=$(cat) && echo '{"type":"turn.started"}' ;;
        *) await '"turn/start"' && echo '{"method":"turn/started","params":{"turn":{"id":"turn"}}}' ;;
    esac
}

begin() {
    handshake
    start_turn
}

# Ends the turn with stdin, less its newlines, as the reply.
reply_with_input() {
    case $cli in
        claude) printf '{"type":"result","subtype":"success","is_error":false,"result":"' ;;
        exec) printf '{"type":"item.completed","item":{"type":"agent_message","id":"m","text":"' ;;
        *) printf '{"method":"item/completed","params":{"item":{"type":"agentMessage","id":"m","text":"' ;;
    esac
    tr -d '\n'
    case $cli in
        claude) echo '"}' ;;
        exec) printf '"}}\n{"type":"turn.completed"}\n' ;;
        *) printf '"}}}\n{"method":"turn/completed","params":{"turn":{"id":"turn","status":"completed"}}}\n' ;;
    esac
}

reply() {
    echo "$1" | reply_with_input
}

# Calls a tool whose result is one line of $1 bytes.
call_tool() {
    case $cli in
        claude)
            echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"call","name":"Bash","input":{}}]}}'
            printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"call","content":"'
            filler "$1" && echo '"}]}}'
            ;;
        exec)
            item='"item":{"id":"call","type":"command_execution","command":"make"'
            printf '{"type":"item.started",%s}}\n{"type":"item.completed",%s,"aggregated_output":"' "$item" "$item"
            filler "$1" && echo '"}}'
            ;;
        *)
            item='"params":{"item":{"id":"call","type":"commandExecution","command":"make"'
            printf '{"method":"item/started",%s}}}\n{"method":"item/completed",%s,"aggregatedOutput":"' "$item" "$item"
            filler "$1" && echo '"}}}'
            ;;
    esac
}

# The limit resets in May 2033.
hit_usage_limit() {
    error='"error":{"message":"You have hit your usage limit. Try again at May 18th, 2033 3:33 AM."}'
    case $cli in
        claude)
            echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":2000000000}}'
            echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":429}'
            ;;
        exec) echo "{\"type\":\"turn.failed\",$error}" ;;
        *) echo "{\"method\":\"turn/completed\",\"params\":{\"turn\":{\"id\":\"turn\",\"status\":\"failed\",$error}}}" ;;
    esac
}

novel_event() {
    case $cli in
        app-server) echo '{"method":"novelty","params":{}}' ;;
        *) echo '{"type":"novelty"}' ;;
    esac
}

# Asks something new, with $1 bytes of padding.
novel_request() {
    case $cli in
        claude) printf '{"type":"control_request","request_id":"question","request":{"subtype":"novelty","padding":"' ;;
        *) printf '{"id":"question","method":"novelty","params":{"padding":"' ;;
    esac
    filler "$1" && echo '"}}'
}

eval "$SCRIPT"
