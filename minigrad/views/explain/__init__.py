"""`mg.explain`: `steps` records a backward pass, `nudge` checks it, and `view` shows it."""
