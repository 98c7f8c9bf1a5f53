"""From a routine to the launches that run it. `plan.py` lists the passes in order."""
