"""`mg.explore`: one input's way through a model, and the gradient's way back."""
