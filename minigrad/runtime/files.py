"""Write a file so that a crash, a full disk or an interrupt never leaves half of it."""

import contextlib
import os
import time
from pathlib import Path

PAUSES = (0.02, 0.1, 0.5)  # seconds


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the file and then rename: the path holds the old content or the new, whole."""
    target = Path(path).expanduser().resolve()  # through a link, to the file that it names
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder. Add a file name.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and os.name != "nt":  # there, a read-only draft could not be removed
            draft.chmod(target.stat().st_mode)
        _replace(target, draft)
    finally:
        draft.unlink(missing_ok=True)


def _replace(target: Path, draft: Path) -> None:
    """Windows refuses while a program has either file open, as a virus scanner does briefly."""
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
    raise PermissionError(
        f"cannot write {target}: it is read-only, or open in another program. "
        "Close it there, or choose another name."
    )
