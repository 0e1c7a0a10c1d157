"""Throwaway databases on the PostgreSQL server that TEST_POSTGRES_URL names."""

import os
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

SERVER = os.environ.get("TEST_POSTGRES_URL")


@contextmanager
def new_postgres(options=""):
    """The URL of a new, empty database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(SERVER, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield urlsplit(SERVER)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
