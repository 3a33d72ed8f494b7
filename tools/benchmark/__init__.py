"""Compare rtvq with its peers. Run `python -m tools.benchmark --help`."""
