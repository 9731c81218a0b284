"""``python -m ozone.run``, which is ``ozone run``."""

import sys

from ozone.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
