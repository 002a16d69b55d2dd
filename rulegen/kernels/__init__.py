"""All numba code. Every function here also runs as plain Python; see `jit`."""
