# Starts Redis as it is, and waits for its first answer.
port=${HOMEBOY_SETTINGS_PORT:-6399}
echo redis.start >> "$TWINTRACE_EVENTS"
redis-server redis.conf --port "$port" --logfile "$HOMEBOY_TRACE_ARTIFACT_DIR/redis.log" &
until [ "$(redis-cli -p "$port" ping 2>/dev/null)" = PONG ]; do kill -0 $! || exit 1; done
echo redis.answered >> "$TWINTRACE_EVENTS"
kill $! && wait
