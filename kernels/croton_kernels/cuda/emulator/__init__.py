"""A GPU on the CPU. It runs the PTX that a GPU would be given, and is stricter than one."""
