"""What both ends run: the frame and its bits, the codebooks and the predictor."""
