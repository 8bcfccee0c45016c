"""Recording a training run.

records, series     what is kept: plain, bounded data
recorder            the observer that follows the loop, step by step
schedule            which steps it samples
curves              what it keeps of every step
sampling, probes/   what it measures at a sampled step, with one probe for each topic
subject, forward    the model's layers, and where they are in a graph
measure             sizes and histograms, with one transfer from a GPU
steering            pause, stop and the learning rate
feed                what a live view has not been sent yet
runfile, plain      the saved format
racing, regions     the numbers behind `landscape` and `decision_boundary`
"""
