"""Writing files so that a reader never sees half of one."""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4


def replace_files(contents: Mapping[Path, bytes], outdated: Path | None = None) -> None:
    """Write every file aside, then move them into place in order; a full disk changes nothing.

    `outdated` is removed just before the first move.
    """
    drafts = {path: path.with_name(f".{path.name}.{uuid4().hex}") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path])
        if outdated:
            outdated.unlink(missing_ok=True)
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        raise
