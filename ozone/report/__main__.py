"""``python -m ozone.report``, which is ``ozone report``."""

import sys

from ozone.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
