"""The front end: a partial evaluator that translates a Python function to IR.

A name holds either a Python object, which is evaluated now, or a `Num`, which stands for a value
at run time. Helpers are inlined by the same evaluator, and vectors dissolve into scalars.

`source` finds a function's syntax tree, `values` has what names hold and the operations on that,
`evaluate` walks the tree, `derivatives` differentiates a helper's call, and `translate` makes a
program of the result. None of them knows a function of `math` or NumPy: those come from
`hawk.library`, which hands itself in.
"""
