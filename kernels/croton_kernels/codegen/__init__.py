"""LLVM IR for scalar expressions, on single values or on vectors of them, for any target."""
