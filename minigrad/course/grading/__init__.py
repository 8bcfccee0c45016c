"""What is behind `minigrad grade`. No name here is public.

`uploads` and `cells` read the files, `submissions` groups them, and `matching` finds their students
on the `roster`. `marking` gives each notebook to `answers`, which runs a `worker` under the limits
of `process` and `confinement`, and judges the `messages` that come back. In the worker,
`statements` and `slicing` pick the code that an answer needs. `records`, `pages` and `returning`
write it up.
"""
