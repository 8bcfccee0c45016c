from minigrad.runtime.observers import Observer


class Nosy(Observer):
    """Following ops and edges makes the engine take its definitions."""

    def on_op(self, op, arguments, output):
        pass

    def on_edge(self, node, position, upstream, contribution, total):
        pass
