"""`mg.decision_boundary`: `regions` asks the model, `figure` draws, and `view` is the call."""
