"""The `spfnet` command: options and output only."""
