"""`refine_stop`: cuts a sample's last step short, where the comparison that stops it becomes true.

A step advances some values, and then tests them, clamps them and derives others from them. Only
the advances are interpolated. All that follows from them is computed again at each moment.
"""
