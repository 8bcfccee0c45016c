"""From a graph record to pictures that stay readable, whatever the graph's size.

`boxes` nests the ops in boxes, with `loops` finding the repeats. The inside of each box is a
small picture of its own: `scenes` picks its cards and links, and `layout` places them.
`drawing` puts all of that together, for the browser, for `still` and for `text`.
"""
