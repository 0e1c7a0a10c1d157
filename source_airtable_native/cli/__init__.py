"""The commands, the catalog file and terminal output."""
