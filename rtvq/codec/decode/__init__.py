"""The decoder's loop, its concealment and its limiter."""
