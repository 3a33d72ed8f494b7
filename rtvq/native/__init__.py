"""What the kernels stand on: compilation, a vector type, raw memory and a lock-free ring."""
