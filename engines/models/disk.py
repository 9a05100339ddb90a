"""A disk that is too full or cannot be written, as an error that names the setting to change."""

import errno
import shutil
from pathlib import Path

from tokendial.core.errors import ModelError


def require_room(path: Path, size: int, setting: str) -> None:
    """Refuse before writing `size` bytes that the disk of `path` cannot take."""
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if size > (free := shutil.disk_usage(existing).free):
        raise ModelError(
            f"The model needs {size / 1e6:,.0f} MB in {existing}, and {free / 1e6:,.0f} MB are "
            f"free. Make room, or point {setting} at another disk."
        )


def cannot_write(path: Path, error: OSError, setting: str) -> ModelError:
    # numpy reports a short write with no errno.
    if error.errno in (None, errno.ENOSPC, errno.EDQUOT):
        return ModelError(
            f"The disk that holds {path} is full. Make room, or point {setting} at another disk."
        )
    return ModelError(f"Cannot write to {path}: {error.strerror}. Point {setting} elsewhere.")
