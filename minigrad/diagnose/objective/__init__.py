"""Mistakes in what the model is asked to do: the loss, its sign, and its targets."""
