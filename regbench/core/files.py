"""Writing files so that a reader never sees half of one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from uuid import uuid4


def replace_files(
    contents: Mapping[Path, bytes], before_swap: Callable[[], object] = lambda: None
) -> None:
    """Write every file aside, then move them into place in order; a full disk changes nothing."""
    drafts = {path: path.with_name(f".{path.name}.{uuid4().hex}") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path])
        before_swap()
        for path, draft in drafts.items():
            draft.replace(path)
    except BaseException:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
        raise
