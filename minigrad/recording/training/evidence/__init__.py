"""What the detectors in `minigrad.diagnose` read. The recorder calls these parts to gather it.

records         the evidence: plain, bounded data
checkups        begins and ends a checkup, and passes the evidence on
probe           measures the step of a checkup
loop            counts what the loop does to each parameter
modes           notes train() and eval()
kept_graphs     notices old graphs that stay alive
graphs          keeps each new graph, with what only the layers' calls show
losses          compares a loss with a blind guess
terms           takes the loss apart, and finds each term's sign
sequences       asks which tokens a prediction depends on
examples        asks whether the inputs say anything about the targets
faults          traces a NaN back to the op that made it
"""
