"""`python -m rulegen`."""

import sys

from rulegen.cli import main

if __name__ == "__main__":
    sys.exit(main())
