"""Recording a training run.

recorder            the observer that follows the loop, step by step
shortcut            the same, but quicker, for the plain steps between the measured ones
schedule            which steps get a sample for the dashboard, and which a checkup
model, names        the model's layers, and what the user calls them
turns               several optimizers within one step
forward             where the layers are in a graph
probes/             what is measured at such a step, with one probe for each topic
measure             sizes and histograms, with one transfer from a GPU
curves, last_step   what is kept of every step
logged              the numbers, images and texts that the user gives
records, series     the run as plain, bounded data
evidence/           what the detectors read
controls, guard     pause, stop and the learning rate; switching off a part that fails
"""
