"""What is behind `minigrad grade`. No name here is public.

`uploads` and `cells` read the files, and `submissions` and `roster` tell whose they are. `marking`
gives each notebook to `answers`, which runs a `worker` under the limits of `process`. There,
`statements` and `slicing` pick the code that an answer needs. `records` and `pages` write it up.
"""
