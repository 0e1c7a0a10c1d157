"""Flow's JSON lines, for Flow itself and for the `capture` command."""
