"""The walk over a function's syntax tree: statements, then expressions, then calls.

The language is recursive and these modules are not. A call gets back to statements through
`Translation.run`, and a branch or a loop is handed the function that executes its body.
"""
