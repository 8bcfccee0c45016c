"""A tensor in a notebook: `glance` measures it, and `display` shows it."""
