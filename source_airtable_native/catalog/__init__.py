"""Reads and writes the YAML file that the commands and the Python interface work on."""
