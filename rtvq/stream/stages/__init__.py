"""The callback's stages, each with its state and its kernel side by side."""
