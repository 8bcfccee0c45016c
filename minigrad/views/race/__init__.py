"""`mg.landscape`: `racing` runs the optimizers, `figure` draws them, and `view` is the call."""
