"""Kernel IR, code generation and the runtime. Nothing here knows about graphs."""
