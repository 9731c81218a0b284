"""``python -m ozone.validate``, which is ``ozone validate``."""

import sys

from ozone.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["validate", *sys.argv[1:]]))
