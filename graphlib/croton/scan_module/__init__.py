"""Symbolic loops."""

from croton.scan_module import reverse
from croton.scan_module.interface import OrderedUpdates, scan, until
from croton.scan_module.op import Scan
from croton.scan_module.relatives import foldl, foldr, map, reduce

__all__ = ["OrderedUpdates", "Scan", "foldl", "foldr", "map", "reduce", "reverse", "scan", "until"]
