#!/bin/sh
# Stands in for claude: prints $TRANSCRIPT $TIMES times, and then a result.
for _ in $(seq "$TIMES"); do cat "$TRANSCRIPT"; done
echo '{"type":"result","is_error":false,"result":"done"}'
