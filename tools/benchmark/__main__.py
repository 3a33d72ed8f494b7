import sys
from pathlib import Path

if __name__ == "__main__":
    # `python tools/benchmark` puts this folder first on the path, where the checkout should be.
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    from tools.benchmark.cli import main

    main()
