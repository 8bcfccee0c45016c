"""Gathering what the detectors in `minigrad.diagnose` read.

records         the evidence: plain, bounded data
examiner        the observer that gathers it, and decides when
ledger          counts what the loop does to each parameter
modes           notes train() and eval()
layers          notes what only the layers' calls show
leftovers       notices old graphs that stay alive
checkup         measures one step closely
operations      copies the structure of a graph
losses          compares a loss with a blind guess
faults          traces a NaN back to the op that made it
"""
