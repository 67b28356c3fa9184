"""The front end: a partial evaluator that turns a Python function into IR.

A name holds either a Python object, which is evaluated now, or a `Num`, which stands for a value
at run time. Helpers are inlined by the same evaluator, and vectors dissolve into scalars.
"""
