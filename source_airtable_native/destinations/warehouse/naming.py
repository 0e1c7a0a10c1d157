"""The naming convention that has dlt keep our names. Datasets store this module's path, so it cannot move."""

import re

from dlt.common.normalizers.naming import snake_case

_NEEDS_CHANGE = re.compile(r"[\x00-/:-^`{-\x7f]|^[0-9]|^$")
"""Finds what none of our names has: an ASCII character other than a-z, 0-9 and _, or a digit at the start."""


class NamingConvention(snake_case.NamingConvention):
    """Treats other names, such as a dataset's, as dlt does by default."""

    def normalize_identifier(self, identifier: str) -> str:
        return super().normalize_identifier(identifier) if _NEEDS_CHANGE.search(identifier) else identifier

    def normalize_path(self, path: str) -> str:
        return super().normalize_path(path) if _NEEDS_CHANGE.search(path) else path

    def normalize_tables_path(self, path: str) -> str:
        return self.normalize_path(path)
