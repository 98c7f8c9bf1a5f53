"""Ways to look at a graph, and at the values that pass through it."""

from croton.printing.picture import notebook_picture, pydotprint
from croton.printing.text import debugprint, pp
from croton.printing.watch import Print

pprint = pp

__all__ = ["Print", "debugprint", "notebook_picture", "pp", "pprint", "pydotprint"]
