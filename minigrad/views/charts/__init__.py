"""What the views that draw charts share."""
