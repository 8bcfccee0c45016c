"""What lies under everything: devices, dtypes, thread state, observers, hooks and errors."""
