"""The ways to start Tokendial. `python app.py` is the `tokendial` command.

`main` reads a command line, `serve` runs given settings in a terminal, `App` runs them in
background threads, and `mount` adds the page and the routes to a FastAPI app of your own.
"""

from tokendial.commands import main
from tokendial.commands.serve import serve
from tokendial.runtime import App, mount

__all__ = ["App", "main", "mount", "serve"]

if __name__ == "__main__":
    raise SystemExit(main())
