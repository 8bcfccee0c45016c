"""Every CuPy name and keyword that minigrad may use. A test checks them against the real wheel.

List only what CuPy 14.0 has. In a signature:

    @a      a device array, by position        ~x      a device array or a number, by position
    @@a     a list of device arrays            name    a plain option, by position or keyword
    *       only keywords follow               out     a device array to write into
    /name   a plain option, by position
"""

UFUNCS = """
    add subtract multiply divide true_divide floor_divide remainder mod power negative positive
    reciprocal square sqrt exp exp2 expm1 log log2 log10 log1p logaddexp sin cos tan arctan sinh
    cosh tanh abs absolute sign copysign signbit floor ceil trunc rint maximum minimum fmax fmin
    equal not_equal less less_equal greater greater_equal isnan isinf isfinite logical_and
    logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor invert left_shift
    right_shift arcsin arccos arctan2 arcsinh arccosh arctanh
""".split()  # noqa: SIM905
UFUNC_KEYWORDS = ("out", "dtype")

# The element types for which the device has an atomic instruction.
UFUNC_AT = {
    "add": ("float32", "float64", "int32", "uint32", "uint64"),
    "maximum": ("float32", "float64", "int32", "uint32", "uint64"),
    "minimum": ("float32", "float64", "int32", "uint32", "uint64"),
}

REDUCTIONS = {
    "sum": "axis dtype out keepdims",
    "prod": "axis dtype out keepdims",
    "mean": "axis dtype out keepdims",
    "var": "axis dtype out ddof keepdims",
    "std": "axis dtype out ddof keepdims",
    "max": "axis out keepdims",
    "min": "axis out keepdims",
    "any": "axis out keepdims",
    "all": "axis out keepdims",
    "argmax": "axis * keepdims",
    "argmin": "axis * keepdims",
    "cumsum": "axis dtype out",
    "cumprod": "axis dtype out",
}

FUNCTIONS = {
    **{name: f"@a {options}" for name, options in REDUCTIONS.items()},
    "amax": "@a axis out keepdims",
    "amin": "@a axis out keepdims",
    "nanmax": "@a axis out keepdims",
    "nanmin": "@a axis out keepdims",
    "nansum": "@a axis dtype out keepdims",
    "count_nonzero": "@a axis",
    "linalg.inv": "@a",
    "linalg.det": "@a",
    "linalg.slogdet": "@a",
    "linalg.solve": "@a @b",
    "linalg.pinv": "@a rcond",
    "linalg.cholesky": "@a",
    "linalg.eigh": "@a",
    "linalg.qr": "@a mode",
    "linalg.svd": "@a full_matrices",
    "linalg.norm": "@x ord axis keepdims",
    # Making arrays
    "zeros": "shape dtype order",
    "ones": "shape dtype order",
    "empty": "shape dtype order",
    "full": "shape fill_value dtype order",
    "zeros_like": "@a dtype order * shape",
    "ones_like": "@a dtype order * shape",
    "empty_like": "@a dtype order * shape",
    "full_like": "@a fill_value dtype order * shape",
    "arange": "start stop step dtype",
    "linspace": "start stop num endpoint * dtype",
    "eye": "N M k dtype",
    "tri": "N M k dtype",
    "indices": "dimensions dtype",
    "copy": "@a order",
    "ascontiguousarray": "@a dtype",
    "copyto": "@dst ~src casting",
    # Shapes
    "reshape": "@a shape",
    "ravel": "@a",
    "transpose": "@a axes",
    "swapaxes": "@a axis1 axis2",
    "moveaxis": "@a source destination",
    "squeeze": "@a axis",
    "expand_dims": "@a axis",
    "atleast_1d": "@a",
    "atleast_2d": "@a",
    "broadcast_to": "@a shape",
    "broadcast_arrays": "@a @b @c @d @e @f",
    "concatenate": "@@arrays axis out * dtype",
    "stack": "@@arrays axis out",
    "split": "@a indices_or_sections axis",
    "array_split": "@a indices_or_sections axis",
    "tile": "@a reps",
    "repeat": "@a repeats axis",
    "flip": "@a axis",
    "roll": "@a shift axis",
    "pad": "@a pad_width mode * constant_values",
    "tril": "@a k",
    "triu": "@a k",
    "diag": "@a k",
    "diagonal": "@a offset axis1 axis2",
    "lib.stride_tricks.as_strided": "@a shape strides",
    # Choosing and ordering
    "where": "@condition ~x ~y",
    "clip": "@a ~low ~high out",
    "round": "@a decimals",
    "around": "@a decimals",
    "take": "@a ~indices axis",
    "take_along_axis": "@a @indices axis",
    "put_along_axis": "@a @indices ~values axis",
    "put": "@a @indices ~values",
    "sort": "@a axis kind",
    "argsort": "@a axis kind",
    "searchsorted": "@a @values side",
    "diff": "@a n axis",
    "isclose": "@a ~b rtol atol equal_nan",
    "allclose": "@a ~b rtol atol equal_nan",
    "array_equal": "@a @b",
    # Products
    "matmul": "@a @b * out",
    "dot": "@a @b out",
    "outer": "@a @b",
    "tensordot": "@a @b axes",
    "einsum": "/subscripts @a @b @c @d * optimize",
    # These wait for the device: see WAITING.
    "nonzero": "@a",
    "flatnonzero": "@a",
    "argwhere": "@a",
    "unique": "@a return_index return_inverse return_counts",
    "bincount": "@a * weights minlength",
    "histogram": "@a bins range",
    "quantile": "@a q axis",
    "nan_to_num": "@a * nan posinf neginf",
}

# The size of the result, or a check inside CuPy, depends on the values.
WAITING = {
    "nanmax",
    "nanmin",
    "nonzero",
    "flatnonzero",
    "argwhere",
    "unique",
    "bincount",
    "histogram",
    "quantile",
    "nan_to_num",
}
IN_PLACE = {"fill", "copyto", "put", "put_along_axis"}
NEEDS_CUBLAS = {"matmul", "dot", "tensordot", "einsum"}

# These read no element, and answer with a host value.
QUERIES = {
    "shape": "~a",
    "ndim": "~a",
    "may_share_memory": "@a @b",
}

METHODS = {
    **REDUCTIONS,
    "astype": "dtype order * copy",
    "copy": "order",
    "fill": "value",
    "ravel": "",
    "flatten": "",
    "squeeze": "axis",
    "swapaxes": "axis1 axis2",
    "diagonal": "offset axis1 axis2",
    "repeat": "repeats axis",
    "clip": "~low ~high out",
    "round": "decimals",
    "take": "~indices axis",
    "argsort": "axis",
    "dot": "@b",
    "nonzero": "",
    "view": "dtype",
}

DTYPES = """
    bool_ uint8 int8 int16 int32 int64 uint32 uint64 intp float16 float32 float64
""".split()  # noqa: SIM905

# CuPy takes these from NumPy as they are.
SHARED = [
    *DTYPES,
    *("dtype", "finfo", "iinfo", "floating", "integer", "issubdtype", "promote_types"),
    *("broadcast_shapes", "inf", "nan", "pi", "e", "newaxis"),
]
