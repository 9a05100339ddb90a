"""Where LM Studio keeps its models: a folder for each hub repository, as `owner/name`."""

import contextlib
import json
from pathlib import Path


def folders() -> list[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"]
    with contextlib.suppress(OSError, ValueError):
        homes.insert(
            0, Path((Path.home() / ".lmstudio-home-pointer").read_text("utf-8-sig").strip())
        )
    found = []
    for home in homes:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            found.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
        found.append(home / "models")
    return [folder for folder in dict.fromkeys(found) if folder.is_dir()]
