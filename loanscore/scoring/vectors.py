"""The few operations that Numba cannot vectorise by itself, spelt in LLVM's terms.

They need no particular processor: LLVM splits each vector into whatever registers there are.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORDS = 16
"""In a bit set of reference rows."""
LEAF = 32
"""Points in a leaf of the k-d tree."""
FAN = 16
"""Boxes of that tree which are measured at once."""


def _data(context: Any, builder: Any, signature: Any, args: Any, at: int, kind: Any) -> Any:
    """The start of a C-contiguous array, as a pointer to `kind`."""
    array = context.make_array(signature.args[at])(context, builder, args[at])
    return builder.bitcast(array.data, kind.as_pointer())


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    kind = ir.FunctionType(result, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


@intrinsic  # type: ignore[untyped-decorator]
def divide(typing: Any, sets: Any, source: Any, target: Any, masks: Any, mask: Any) -> Any:
    """Split `sets[source]` by `masks[mask]` into `sets[target]` (outside) and the next (inside).

    Returns the size of the inside.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, WORDS)

        def row(array: int, index: Any) -> Any:
            return builder.gep(_data(context, builder, signature, args, array, vector), [index])

        whole = builder.load(row(0, args[1]), align=8, typ=vector)
        inside = builder.and_(whole, builder.load(row(3, args[4]), align=8, typ=vector))
        builder.store(builder.xor(whole, inside), row(0, args[2]), align=8)
        builder.store(inside, row(0, builder.add(args[2], word(1))), align=8)
        counts = _call(builder, f"llvm.ctpop.v{WORDS}i64", vector, inside)
        return _call(builder, f"llvm.vector.reduce.add.v{WORDS}i64", word, counts)

    return types.int64(sets, types.int64, types.int64, masks, types.int64), build


def _spread(builder: Any, value: Any, width: int) -> Any:
    vector = ir.VectorType(value.type, width)
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _squares(context: Any, builder: Any, signature: Any, args: Any, width: int, sides: int) -> Any:
    """Squared distances from the query `args[2]` to the points or boxes in `args[0][args[1]]`.

    That has the shape (columns, sides, width): a point has one side, and a box a low and a high.
    """
    double, word = ir.DoubleType(), ir.IntType(64)
    vector = ir.VectorType(double, width)
    columns = context.make_array(signature.args[2])(context, builder, args[2]).nitems
    spans = _data(context, builder, signature, args, 0, vector)
    query = _data(context, builder, signature, args, 2, double)
    total = cgutils.alloca_once_value(builder, vector(None))
    builder.store(vector(None), total)
    with cgutils.for_range(builder, columns) as loop:
        x = _spread(builder, builder.load(builder.gep(query, [loop.index]), typ=double), width)
        at = builder.mul(builder.add(builder.mul(args[1], columns), loop.index), word(sides))
        nearest, *high = (
            builder.load(builder.gep(spans, [builder.add(at, word(side))]), align=8, typ=vector)
            for side in range(sides)
        )
        if high:
            nearest = builder.select(builder.fcmp_ordered(">", x, nearest), x, nearest)
            nearest = builder.select(builder.fcmp_ordered("<", nearest, *high), nearest, *high)
        step = builder.fsub(x, nearest)
        builder.store(builder.fadd(builder.load(total), builder.fmul(step, step)), total)
    return builder.load(total)


@intrinsic  # type: ignore[untyped-decorator]
def measure(typing: Any, points: Any, leaf: Any, query: Any, bound: Any, distances: Any) -> Any:
    """Put the squared distances from `query` to `points[leaf]`, (columns, LEAF), in `distances`.

    Returns a bit for each that is at most `bound`.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = _squares(context, builder, signature, args, LEAF, 1)
        builder.store(total, _data(context, builder, signature, args, 4, total.type), align=8)
        near = builder.fcmp_ordered("<=", total, _spread(builder, args[3], LEAF))
        return builder.zext(builder.bitcast(near, ir.IntType(LEAF)), ir.IntType(64))

    return types.int64(points, types.int64, query, types.float64, distances), build


@intrinsic  # type: ignore[untyped-decorator]
def rank_boxes(typing: Any, fans: Any, node: Any, query: Any, keys: Any, level: Any) -> Any:
    """Put a key for each box of `fans[node]`, (columns, 2, FAN), in `keys[level]`.

    A key is the bits of the box's squared distance, with its place in the lowest. So keys sort as
    distances do, and one without its place is never more than the distance.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), FAN)
        bits = builder.bitcast(_squares(context, builder, signature, args, FAN, 2), vector)
        ranked = builder.or_(builder.and_(bits, vector([-FAN] * FAN)), vector(list(range(FAN))))
        row = builder.gep(_data(context, builder, signature, args, 3, vector), [args[4]])
        builder.store(ranked, row, align=8)

    return types.void(fans, types.int64, query, keys, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def take_nearest(typing: Any, keys: Any, level: Any) -> Any:
    """Take the least key out of `keys[level]`, and return its place and its squared distance.

    When none is left, the distance is NaN.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, FAN)
        row = builder.gep(_data(context, builder, signature, args, 0, vector), [args[1]])
        held = builder.load(row, align=8, typ=vector)
        least = _call(builder, f"llvm.vector.reduce.umin.v{FAN}i64", word, held)
        taken = builder.icmp_unsigned("==", held, _spread(builder, least, FAN))
        builder.store(builder.select(taken, vector([-1] * FAN), held), row, align=8)
        distance = builder.bitcast(builder.and_(least, word(-FAN)), ir.DoubleType())
        pair = builder.and_(least, word(FAN - 1)), distance
        return context.make_tuple(builder, signature.return_type, pair)

    return types.Tuple((types.int64, types.float64))(keys, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.int64), build
