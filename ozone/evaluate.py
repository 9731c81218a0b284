"""``python -m ozone.evaluate``, which is ``ozone evaluate``."""

import sys

from ozone.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
