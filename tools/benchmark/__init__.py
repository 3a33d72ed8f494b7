"""Compare rtvq with Opus, LC3plus and aptX. Run `python -m tools.benchmark --help`."""
