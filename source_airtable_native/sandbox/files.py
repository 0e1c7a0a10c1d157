"""Attachments: uploading them, and serving them at URLs that expire."""

import asyncio
import mimetypes

from .calls import Call, Json, Reply
from .world import World

FILES_PATH = "/attachments/"

_STALL = 3600.0


def upload(world: World, filename: str, content: bytes) -> Json:
    """Stores a file, and returns the attachment to put into a cell or a comment."""
    attachment_id = world.new_id("att")
    world.uploads[attachment_id] = (world.clock(), content)
    kind = mimetypes.guess_type(filename)[0] or "application/octet-stream"
    return {"id": attachment_id, "filename": filename, "size": len(content), "type": kind}


def signed(world: World, file: Json) -> Json:
    """An attachment as it is read. Its URLs hold their expiry, so they differ from read to read."""
    now = world.clock()
    url = f"{world.origin}{FILES_PATH}{int((now + world.switches.link_lifetime) * 1000)}/{file['id']}"
    shown = file | {"url": url}
    if file["id"] in world.uploads and now < world.uploads[file["id"]][0] + world.switches.size_delay:
        return {key: value for key, value in shown.items() if key not in ("size", "type")}
    if "image" in file.get("type", ""):
        shown["thumbnails"] = {"small": {"url": f"{url}/small", "width": 36, "height": 36}}
    return shown


async def download(world: World, call: Call) -> Reply:
    """Answers a request for a file. It needs no token, and counts against no limit."""
    expiry, _, attachment_id = call.path.removeprefix(FILES_PATH).partition("/")
    faults = world.switches.file_faults.get(attachment_id)
    fault = faults.pop(0) if faults else ""
    await asyncio.sleep(_STALL if fault == "stall" else world.switches.file_latency)
    if attachment_id not in world.uploads or not expiry.isdecimal():
        return Reply(404, b"")
    if fault == "expired" or call.time * 1000 > int(expiry):
        return Reply(410, b"This URL has expired.", {"content-type": "text/plain"})
    if fault == "error page":
        return Reply(200, b"<html>Something went wrong.</html>", {"content-type": "text/html"})
    if "/" in fault:
        return Reply(302, b"", {"location": fault})
    _, content = world.uploads[attachment_id]
    return Reply(
        200, content[:-1] if fault == "short" else content, {"content-type": "application/octet-stream"}
    )
