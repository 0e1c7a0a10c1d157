"""Copies the files of attachments to a folder or a bucket."""
