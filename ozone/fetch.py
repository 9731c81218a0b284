"""``python -m ozone.fetch``, which is ``ozone fetch``."""

import sys

from ozone.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["fetch", *sys.argv[1:]]))
