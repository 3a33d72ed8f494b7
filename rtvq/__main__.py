"""`python -m rtvq` is the `rtvq` command."""

import sys

from rtvq.cli import program

sys.exit(program())
