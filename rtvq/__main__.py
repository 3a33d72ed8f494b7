"""`python -m rtvq` is the `rtvq` command."""

import sys

from rtvq.cli import main

sys.exit(main())
