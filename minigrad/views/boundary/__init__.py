"""`mg.decision_boundary`: `regions` asks the model, and `threshold` reads a single output.

`figure` draws, and `view` is the call.
"""
