"""The light theme of the live views, as in theme.css, for the still pictures."""

VALUE, GRADIENT, DANGER, GOOD = "#0b66b2", "#c4540a", "#c2185b", "#00795c"
INK, MUTED, LINE = "#1f2328", "#626a73", "#a9b0b8"
