"""Functions from IR to IR. None changes a result's bits, and each takes linear time.

`schedule` makes the program that runs, and `pipeline` lists the passes that lower it.
"""
