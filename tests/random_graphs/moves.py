"""The ways in which a draft grows. Each adds a line or a few."""

from .draft import DTYPES, INTEGERS, axes_of, fixed

MOVES = []
ANY_RANK = range(7)

EXACT_FUNCTIONS = "neg abs_ sgn sqr floor ceil trunc round isnan isinf nnet.relu"
COMMON_FUNCTIONS = "tanh exp log log1p expm1 sqrt inv nnet.sigmoid nnet.softplus"
RARE_FUNCTIONS = (
    "sin cos tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh erf erfc erfinv gammaln"
    " log2 log10"
)
COMPOSITIONS = [
    "T.log(T.nnet.sigmoid(X))",
    "T.log(1 - T.nnet.sigmoid(X))",
    "T.log(1 + T.exp(X))",
    "T.log(1 - 1 / (1 + T.exp(X)))",
    "T.log(1 + X * X) + (T.exp(X) - 1)",
    "T.log(T.exp(X).sum(-1))",
    "T.log(T.nnet.softmax(X.flatten(2)))",
]


def move(weight):
    def register(function):
        MOVES.extend([function] * weight)
        return function

    return register


@move(5)
def unary(d):
    names = d.one_of(EXACT_FUNCTIONS, COMMON_FUNCTIONS, COMMON_FUNCTIONS, RARE_FUNCTIONS)
    d.let(f"T.{d.one_of(*names.split())}({d.tensor(ANY_RANK)})")


@move(6)
def binary(d):
    x = d.tensor(ANY_RANK)
    names = d.one_of("add sub mul", "add mul maximum minimum true_div")
    names = "int_div mod arctan2 lt le gt ge eq neq" if d.chance(0.25) else names
    a, b = d.rng.sample([x, d.one_of(0, 1, 2, 0.5) if d.chance(0.2) else d.partner(x)], 2)
    d.let(f"T.{d.one_of(*names.split())}({a}, {b})")


@move(1)
def power(d):
    x = d.tensor(ANY_RANK)
    exponent = d.one_of(0, 1, 2, 3, *([4, -1, -2, 0.5, -0.5, 1.5, d.partner(x)] * x.is_float))
    d.let(f"{x} ** {exponent}")


@move(1)
def bits(d):
    x = d.pick(lambda line: line.dtype in INTEGERS) or d.leaf(d.lengths(2), d.one_of(*INTEGERS))
    y = d.partner(x, x.dtype)
    d.let(f"{x} {d.one_of('&', '|', '^', '<<', '>>', '//', '%', '& ~')} {y}")


@move(2)
def choice(d):
    x = d.tensor(ANY_RANK)
    d.let(f"T.switch({d.partner(x)} > 0, {x}, {d.one_of(0, d.partner(x))})")


@move(2)
def cast(d):
    x, dtype = d.tensor(ANY_RANK), d.one_of(*DTYPES)
    if x.is_float and dtype in INTEGERS:  # NumPy gives no meaning to a float that does not fit
        x = d.let(f"T.switch(T.isnan({x}), 0, T.clip({x}, {-100 * (dtype[0] == 'i')}, 100))")
    d.let(f"{x}.astype('{dtype}')")


@move(1)
def stabilised(d):
    """Bounded, because where the literal form overflows the stable one is meant to differ."""
    x = d.let(f"T.clip({d.tensor((2, 3, 4), floats=True)}, -6, 6)")
    d.let(d.one_of(*COMPOSITIONS).replace("X", x.name))


@move(5)
def reduction(d):
    x = d.tensor(range(1, 7))
    name = d.one_of(*["sum", "max"] * 3, "min", "mean", "argmax", "argmin", "any", "all", "var")
    d.let(f"T.{name}({x}, {d.some_axes(x)}, keepdims={d.chance(0.4)})")


@move(1)
def product_of_few(d):
    """Whether a long product overflows depends on the order of its factors."""
    x = d.tensor()
    axis = d.axis(x)
    d.let(f"{x}[{':, ' * axis}:{d.one_of(3, 9) if x.is_float else None}].prod({axis})")


@move(2)
def running(d):
    x = d.tensor()
    axis = d.axis(x)
    few = f"{x}[{':, ' * axis}:{7 if x.is_float else None}]"
    d.let(d.one_of(*[f"T.cumsum({x}, {axis})"] * 3, f"T.cumprod({few}, {axis})"))


@move(2)
def softmax(d):
    x = d.tensor((2,), floats=True)
    if d.chance(0.5):
        d.let(f"T.nnet.{d.one_of('softmax', 'logsoftmax')}({x})")
    else:
        labels = d.index([x.lengths(0)], x.lengths(1), wrap=False)
        d.let(f"T.nnet.categorical_crossentropy(T.nnet.softmax(T.clip({x}, -9, 9)), {labels})")


@move(5)
def dot(d):
    x = d.tensor((1, 2, 2, 2, 3))
    inner, rows = x.lengths(-1), x.size // max(1, *x.lengths(-1))
    other = d.pick(lambda line: line.ndim == 2 and inner in axes_of(line))
    if other is None or d.chance(0.7) or rows * other.size > 200 * d.room:
        axes = [inner, d.length(d.room / max(1, rows, *inner))]
        other = d.leaf(d.one_of(axes, axes, axes[::-1], axes[:1]))
    d.let(f"T.dot({x}, {other}{'' if other.lengths(0) == inner else '.T'})")


@move(2)
def einsum(d):
    x = d.tensor()
    left = "abcd"[: x.ndim]
    lengths = dict(zip(left, axes_of(x), strict=True)) | {"e": d.length(9)}
    right = d.rng.sample(sorted(lengths), d.rng.randint(1, len(lengths)))
    out = [n for n in lengths if n in (*left, *right) and d.chance(0.4 if n in right else 0.9)]
    y, out = d.leaf([lengths[n] for n in right]), d.rng.sample(out, len(out))
    d.let(f"T.einsum('{left},{''.join(right)}->{''.join(out)}', {x}, {y})")


@move(3)
def shuffle(d):
    x = d.tensor(range(1, 5))
    order = [*range(x.ndim), *["x"] * d.chance(0.3)]
    d.let(f"{x}.dimshuffle({d.rng.sample(order, len(order))})")


@move(3)
def reshape(d):
    x = d.tensor()
    sizes = [f"{x}.shape[{axis}]" for axis in range(x.ndim)]
    split = [*sizes[:-1], d.one_of(2, 3, 4, 8), -1]
    shape = d.one_of([-1], [sizes[0], -1], [-1, sizes[-1]], sizes[::-1], split, split)
    d.let(f"{x}.reshape([{', '.join(map(str, shape))}])")


def slices(d, x):
    def one(length):
        if d.chance(0.15):
            at, n = d.index([], fixed(3), wrap=False), d.rng.randint(1, max(1, length // 2))
            return f"{at}.astype('int64') * {n}:({at}.astype('int64') + 1) * {n}"
        if d.chance(0.15):
            return str(d.one_of(0, -1, d.index([], fixed(max(1, length)))))
        if d.chance(0.05):
            return d.one_of(":{}", "{}:").format(d.index([], fixed(length + 2)))
        step = d.one_of("", "", "", -1, 2, 3, -2)
        ends = [d.one_of("", "", 1, 2, length // 3), d.one_of("", "", -1, -2, length + 2)]
        return "{}:{}:{}".format(*ends[:: -1 if step in (-1, -2) else 1], step)

    return ", ".join(one(min(lengths)) if d.chance(0.6) else ":" for lengths in axes_of(x))


def positions(d, x):
    count, first = d.length(min(40, 2 * max(x.lengths(0)))), x.lengths(0)
    if x.ndim == 1 or d.chance(0.4):
        return str(d.index([count, *[fixed(2)] * d.chance(0.2)], first))
    if d.chance(0.4):
        return f"T.arange({x}.shape[0]), {d.index([first], x.lengths(1))}"
    return f"{d.one_of(':', d.index([count], first))}, {d.index([count], x.lengths(1))}"


@move(6)
def read_part(d):
    x = d.tensor()
    d.let(f"{x}[{d.one_of(slices, slices, positions)(d, x)}]")


@move(3)
def write_part(d, x=None):
    x = x or d.tensor()
    where = d.one_of(slices, positions)(d, x)
    part = d.let(f"{x}[{where}]")
    return d.let(f"T.{d.one_of('set', 'inc')}_subtensor({x}[{where}], {d.partner(part, x.dtype)})")


@move(2)
def join(d):
    x = d.tensor()
    axis, axes = d.axis(x), axes_of(x)
    axes[axis] = d.length(max(axes[axis]))
    parts = d.rng.choices([x.name, d.leaf(axes, x.dtype).name], k=d.one_of(1, 2))
    d.let(f"T.concatenate([{', '.join(d.rng.sample([x.name, *parts], 1 + len(parts)))}], {axis})")


@move(2)
def spread(d):
    x = d.tensor()
    axis = d.axis(x)
    d.let(
        d.one_of(
            f"T.alloc({x}, 3, *{x}.shape)",
            f"T.repeat({x}, 2, {axis})",
            f"T.tile({x}, 2)",
            f"T.roll({x}, {d.one_of(1, -2, 5)}, {axis})",
            f"{x} + T.arange({x}.shape[-1]).astype('{x.dtype}')",
            f"T.ones_like({x})",
        )
    )


def images(d):
    found = d.pick(lambda line: line.ndim == 4 and line.is_float and min(line.shapes[0][2:]) > 2)
    if found:
        return found
    sides = [d.in_each_call(lambda: d.rng.randint(3, 7 if d.room < 1000 else 18)) for _ in range(2)]
    x = d.leaf(d.lengths(2, d.room / max(sides[0]) / max(sides[1])) + sides, d.float)
    return d.let(f"{x} + {d.lines[-2]}.mean().astype('{x.dtype}')") if len(d.lines) > 1 else x


def pair(d, *options):
    return tuple(d.rng.choices(options, k=2)) if d.chance(0.4) else (d.one_of(*options),) * 2


@move(4)
def convolution(d):
    x = images(d)
    groups = 2 if d.chance(0.2) and not any(n % 2 for n in x.lengths(1)) else 1
    filters = [n * groups for n in d.length(min(33, d.room * max(x.lengths(1)) / max(1, x.size)))]
    channels = [n // groups for n in x.lengths(1)]
    w = d.leaf([filters, channels, *map(fixed, pair(d, 1, 2, 3, 3, 5))], x.dtype)
    border = d.one_of("valid", "valid", "half", "full", pair(d, 0, 1, 2))
    d.let(
        f"T.nnet.conv2d({x}, {w}, border_mode={border!r}, subsample={pair(d, 1, 1, 1, 2, 3)}, "
        f"filter_dilation={pair(d, 1, 1, 1, 2)}, filter_flip={d.chance(0.5)}, num_groups={groups})"
    )
    if d.chance(0.4):
        pooling(d)


@move(2)
def pooling(d):
    window, whole = pair(d, 2, 2, 3), d.chance(0.7)
    d.let(
        f"pool_2d({images(d)}, {window}, {whole}, {d.one_of(window, window, pair(d, 1, 2, 3))}, "
        f"{pair(d, 0, 0, 1) if whole else (0, 0)}, "
        f"{d.one_of('max', 'max', 'max', 'sum', 'average_inc_pad', 'average_exc_pad')!r})"
    )


@move(2)
def beyond_kernels(d):
    """What runs between native stretches, or around them."""
    x = d.tensor()
    d.let(
        d.one_of(
            f"T.sort({x}, {d.axis(x)})",
            f"{x}[({x} > 0).nonzero()].sum()",
            f"ifelse({d.leaf([], 'bool', 'input')}, {x}, {x}[::-1] * {x})",
            f"scan(lambda row: (row, croton.scan_module.until(row.sum() > 0)), {x}[:9]).sum()",
        )
    )


@move(4)
def loop(d):
    x = d.tensor((2, 3), floats=True)
    x = x if max(x.lengths(0)) < 14 else d.let(f"{x}[:{d.one_of(1, 2, 5)}]")
    start, width = d.leaf(axes_of(x)[1:], x.dtype), x.lengths(-1)
    steps = [
        lambda: f"lambda row, h: T.maximum(row, h) + row, {x}, {start}",
        lambda: (
            f"lambda row, h: T.tanh(row + h @ {d.leaf([width] * 2, x.dtype)} / 8), {x}, {start}"
        ),
        lambda: f"lambda row, h: h[::-1] * 0.5 + row - h.max(), {x}, {start}",
        lambda: f"lambda row, a, b: [b + row, a], {x}, [{start}, {x}[0]]",
        lambda: f"lambda row, h: [row - h, (row * h).sum(-1)], {x}, [{start}, None]",
        lambda: f"lambda a, b: a - b, None, dict(initial={x}[:2], taps=[-2, -1]), n_steps=4",
        lambda: f"lambda h: h * 0.5 + 1, None, {start}, n_steps={d.index([], fixed(6), False)} + 1",
        lambda: f"lambda i, h: h + {x}[i], {d.index([d.length(6)], x.lengths(0))}, {start}",
        lambda: (
            f"lambda i, h: T.inc_subtensor(h[i], h[0]), {d.index([fixed(3)], x.lengths(0))}, {x}"
        ),
        lambda: f"lambda row: scan(lambda a, h: a - h, row[:4], row[0])[-1], {x}",
    ]
    arguments = d.rng.choice(steps)()
    output = f"[{d.one_of(0, 1)}]" if ": [" in arguments else ""
    d.let(f"scan({arguments}, go_backwards={d.chance(0.2)}){output}{d.one_of('', '', '[-1]')}")


@move(1)
def nearest(d):
    x = d.tensor((2,), floats=True)
    count = d.length(min(65, d.room / max(1, *x.lengths(1))))
    d.let(f"T.nearest({x}, {d.leaf([count, x.lengths(1)], x.dtype)})")


@move(1)
def transparent(d):
    x = d.tensor(floats=True)
    d.let(
        d.one_of(
            f"croton.gradient.grad_clip({x}, -0.5, 0.5)",
            f"croton.gradient.grad_scale({x}, 2)",
            f"{x} * croton.gradient.{d.one_of('zero', 'disconnected')}_grad({x})",
            f"T.unbroadcast(T.shape_padleft({x}), 0)",
            f"T.opt.Assert()({x}, T.neq({d.index([], fixed(3))}, 5))",
        )
    )


@move(2)
def gradients(d, most=1):
    """Of a recent line with respect to some that it depends on, which are returned with them."""
    y = d.pick(lambda line: line.is_float and line.reads)
    if y is None:
        return []
    sources = set(y.reads)
    for line in reversed(d.lines):
        sources.update(line.reads if line.name in sources else [])
    wrt = [x for x in d.lines if x.name in sources and x.is_float and x.kind != "constant"]
    wrt = [x for x in wrt if not x.reads or d.chance(0.1)]
    cost = d.let(f"({y} * {d.one_of(y, d.partner(y, y.dtype))}).sum()")
    # One call of `grad` for all would share no more: equal expressions merge when compiled.
    return [(x, d.let(f"grad({cost}, {x})")) for x in d.rng.sample(wrt, min(most, len(wrt)))]
