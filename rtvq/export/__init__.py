"""The package's own kernels, compiled ahead of time as a C library and as WebAssembly."""
