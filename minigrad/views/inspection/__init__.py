"""Look inside a computation: its cost, its ops, its layers. Each works through an `Observer`."""
