"""From a launch to PTX, by way of LLVM IR."""
