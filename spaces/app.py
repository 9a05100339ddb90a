"""Made by `tokendial space`. The settings are in tokendial.toml."""

import os
from pathlib import Path

from tokendial.commands import main

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    os.environ.setdefault("TOKENDIAL_CONFIG", "tokendial.toml")  # so that its tools may run
    raise SystemExit(main())
