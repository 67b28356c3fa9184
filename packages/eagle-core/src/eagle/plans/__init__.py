"""Plans, bound kernels, and the one launch that every call comes down to."""
