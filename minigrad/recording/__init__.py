"""What the views and the detectors both read: the record of a graph, and of a training run."""
