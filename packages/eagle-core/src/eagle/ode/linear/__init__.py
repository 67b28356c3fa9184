"""The linear equations of a stiff step: planned from their sparsity, and solved in the kernel.

A plan is made in Python, once. Its methods are kernel language, and run one pattern in all lanes.
"""
