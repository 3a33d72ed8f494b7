"""The encoder's decisions: stereo, anchors, noise shaping, the target vector and the gain."""
