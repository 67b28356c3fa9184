"""What the backends that generate code share: analyses, layouts, LLVM text and the compiler."""
