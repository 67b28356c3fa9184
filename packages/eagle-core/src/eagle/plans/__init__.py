"""Plans and bound kernels, and what the calls that are built on them share."""
