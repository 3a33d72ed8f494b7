"""Build the preset that ships with rtvq."""
