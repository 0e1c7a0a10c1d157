"""Reads the folder that attachments are copied to."""


def stored_files(folder):
    """The content of every file, by its path within the folder."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
