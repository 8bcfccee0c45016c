"""The panels of a training run as matplotlib figures. Importing this loads matplotlib."""
