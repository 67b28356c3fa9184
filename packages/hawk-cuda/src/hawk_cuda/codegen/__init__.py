"""IR to text: writes a program as the LLVM code of one thread, and that as PTX."""
