"""`python -m jaxtree` is the `jaxtree` command."""

import sys

from jaxtree._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
