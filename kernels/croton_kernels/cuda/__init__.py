"""The CUDA back end: `planning` makes launches of a routine, `emitting` makes PTX of a launch."""
