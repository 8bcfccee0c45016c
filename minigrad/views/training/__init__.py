"""`mg.watch` and `mg.compare`: a recorded run as a dashboard, as figures and as a file."""
