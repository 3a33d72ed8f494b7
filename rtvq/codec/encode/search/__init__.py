"""The search for a frame's codes, given its target vector and impulse response."""
