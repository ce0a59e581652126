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


@intrinsic  # type: ignore[untyped-decorator]
def measure(typing: Any, points: Any, leaf: Any, query: Any, bound: Any, distances: Any) -> Any:
    """Put the squared distances from `query` to `points[leaf]`, (columns, LEAF), in `distances`.

    Returns a bit for each that is at most `bound`.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        vector = ir.VectorType(double, LEAF)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LEAF)(None))

        columns = context.make_array(signature.args[2])(context, builder, args[2]).nitems
        start = builder.gep(
            _data(context, builder, signature, args, 0, vector), [builder.mul(args[1], columns)]
        )
        query = _data(context, builder, signature, args, 2, double)
        total = cgutils.alloca_once_value(builder, vector(None))
        builder.store(vector(None), total)
        with cgutils.for_range(builder, columns) as loop:
            x = spread(builder.load(builder.gep(query, [loop.index]), typ=double))
            step = builder.fsub(
                x, builder.load(builder.gep(start, [loop.index]), align=8, typ=vector)
            )
            builder.store(builder.fadd(builder.load(total), builder.fmul(step, step)), total)
        builder.store(
            builder.load(total), _data(context, builder, signature, args, 4, vector), align=8
        )
        near = builder.fcmp_ordered("<=", builder.load(total), spread(args[3]))
        return builder.zext(builder.bitcast(near, ir.IntType(LEAF)), ir.IntType(64))

    return types.int64(points, types.uint64, query, types.float64, distances), build


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.int64), build
