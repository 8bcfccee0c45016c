"""What all views share: showing, saving, live updates, colors and tables."""
