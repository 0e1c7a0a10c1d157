"""Lists resources, resolves their names, and decides which bindings run."""
