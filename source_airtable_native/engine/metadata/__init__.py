"""The resources that are listed whole: bases, tables and comments."""
