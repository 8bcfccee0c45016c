"""A computation graph as a plain record, with the names and lines of the user's code."""
