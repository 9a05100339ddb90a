"""`python -m tokendial.commands`, for when the `tokendial` script is not on the path."""

from tokendial.commands import main

if __name__ == "__main__":
    raise SystemExit(main())
