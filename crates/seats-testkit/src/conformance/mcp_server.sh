#!/bin/sh
# An MCP server with one tool, named $1, that returns $2.
while read -r line; do
    case $line in
        *'"method":"initialize"'*)
            result='"protocolVersion":"2025-06-18","capabilities":{"tools":{}}'
            result=$result',"serverInfo":{"name":"conformance","version":"1"}'
            ;;
        *'"method":"tools/list"'*) result='"tools":[{"name":"'$1'","inputSchema":{"type":"object"}}]' ;;
        *'"method":"tools/call"'*) result='"content":[{"type":"text","text":"'$2'"}]' ;;
        *'"id":'*) result= ;;
        *) continue ;;
    esac
    id=${line##*'"id":'}
    printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "${id%%[,\}]*}" "$result"
done
