"""``ozone COMMAND`` and ``python -m ozone COMMAND``."""

from ozone.cli.main import main

__all__ = ["main"]

if __name__ == "__main__":
    raise SystemExit(main())
