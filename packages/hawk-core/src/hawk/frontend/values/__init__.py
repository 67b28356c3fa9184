"""What a name can hold while a kernel is evaluated, and the operations on that, which write IR.

Nothing here knows of variables, branches or calls.
"""
