"""Moves one file from its link into the store, in bounded memory."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from queue import SimpleQueue
from typing import TypeVar

from ...airtable.downloads import Downloader
from ..state.files import FileEntry
from .store import PART_BYTES, PARTS_AT_ONCE, FileStore, StoreFailed

T = TypeVar("T")

_MEMORY = 64 * 2**20
_MEMORY_OF_A_LARGE_FILE = (PARTS_AT_ONCE + 2) * PART_BYTES
_BYTES_PER_HANDOVER = 2**20


class Transfers:
    """The threads and the memory that the transfers of one run share."""

    def __init__(self, store: FileStore, most_at_once: int) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(most_at_once, "airtable files")
        self._free_bytes = _MEMORY
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    async def look_for(self, location: str, size: int | None) -> tuple[int, str] | None:
        """The size and SHA-256 of a file that an interrupted run has already stored."""
        return await self._in_thread(lambda: self._store.look_for(location, size))

    async def store_answers(self) -> bool:
        """Whether the store can be listed, so that a failure may concern one file alone."""
        with suppress(StoreFailed):
            await self._in_thread(self._store.check)
            return True
        return False

    async def copy(
        self, downloader: Downloader, link: str, location: str, entry: FileEntry
    ) -> tuple[int, str]:
        """Downloads and stores a file, and returns its size and SHA-256."""
        digest = hashlib.sha256()
        size = 0

        async def pieces() -> AsyncGenerator[bytes]:
            nonlocal size
            piece = bytearray()
            async with aclosing(downloader.chunks(link, entry.size, entry.name)) as chunks:
                async for chunk in chunks:
                    digest.update(chunk)
                    size += len(chunk)
                    piece += chunk
                    if len(piece) >= _BYTES_PER_HANDOVER:
                        yield bytes(piece)
                        piece.clear()
            yield bytes(piece)

        is_small = entry.size is not None and entry.size <= PART_BYTES
        memory = 2 * (entry.size or 0) if is_small else _MEMORY_OF_A_LARGE_FILE
        async with self._taking(memory), aclosing(pieces()) as content:
            await self._put(location, content)
        return size, digest.hexdigest()

    def close(self) -> None:
        """Lets the threads end."""
        self._threads.shutdown(wait=False)

    async def _put(self, location: str, content: AsyncIterator[bytes]) -> None:
        start = bytearray()
        async for piece in content:
            start += piece
            if len(start) > PART_BYTES:
                await self._put_in_parts(location, start, content)
                return
        await self._in_thread(lambda: self._store.put(location, start))

    async def _put_in_parts(self, location: str, start: bytearray, rest: AsyncIterator[bytes]) -> None:
        """The store pulls the pieces from its thread, and this task fetches each as it is asked for."""
        loop = asyncio.get_running_loop()
        is_wanted = asyncio.Event()
        pieces = SimpleQueue[bytes | None | Exception]()
        pieces.put(bytes(start))
        start.clear()

        def pull() -> Iterator[bytes]:
            while (piece := pieces.get()) is not None:
                if isinstance(piece, Exception):
                    raise piece
                loop.call_soon_threadsafe(is_wanted.set)
                yield piece

        storing = self._in_thread(lambda: self._store.put(location, pull()))
        storing.add_done_callback(lambda _: is_wanted.set())
        try:
            async for piece in rest:
                await is_wanted.wait()
                is_wanted.clear()
                if storing.done():
                    break
                pieces.put(piece)
        except BaseException:
            pieces.put(EOFError("The download has failed."))
            with suppress(Exception):
                await storing
            raise
        pieces.put(None)
        await storing

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    @asynccontextmanager
    async def _taking(self, memory: int) -> AsyncIterator[None]:
        """Waits until so many bytes are free. They are given in turn, so that a large file is not starved."""
        async with self._turn:
            while self._free_bytes < memory:
                self._freed.clear()
                await self._freed.wait()
            self._free_bytes -= memory
        try:
            yield
        finally:
            self._free_bytes += memory
            self._freed.set()
