"""Vector quantisers, on any vectors."""
