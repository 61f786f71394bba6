"""Writing files so that a reader never sees half of one."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from regbench.core.errors import InputError


def replace_files(
    contents: Mapping[Path, bytes], outdated: Path | None = None, durable: bool = False
) -> None:
    """Write every file aside, then move them into place in order; a full disk changes nothing.

    `outdated` is removed just before the first move. `durable` also outlasts a power cut.
    """
    drafts = {path: path.with_name(f".{path.name}.{uuid4().hex}") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path])
            if durable:
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
        if outdated:
            outdated.unlink(missing_ok=True)
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        raise


def replace_with_link(source: Path, path: Path) -> None:
    """Many folders can share one file's bytes, where the file system allows."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}")
    try:
        draft.hardlink_to(source)
        draft.replace(path)
    except OSError:
        replace_files({path: source.read_bytes()})


def write_output(path: Path | None, content: bytes) -> None:
    """To the file that a user named, or to standard output."""
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    try:
        # A device or a pipe must not be replaced.
        if path.exists() and not path.is_file():
            path.write_bytes(content)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_files({path.resolve(): content})
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another with -o") from None
