"""Delay and load: what `rtvq latency` measures."""
