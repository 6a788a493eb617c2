echo boot.start >> "$TWINTRACE_EVENTS"
sleep "${DELAY:-0}"
echo boot.end >> "$TWINTRACE_EVENTS"
