"""A tensor in a notebook: `stats` measures it, and `display` shows it."""
