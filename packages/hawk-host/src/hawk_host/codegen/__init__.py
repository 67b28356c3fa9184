"""IR to text: writes a program as LLVM vector code for one processor."""
