"""The few operations that Numba cannot vectorise by itself, written as LLVM instructions.

They need no particular processor: LLVM splits each vector into whatever registers there are.

Each operation is a Numba *intrinsic*, which only a kernel can call, and without its first
parameter. The function runs while that kernel is compiled, and gets the types of the arguments. It
returns the operation's signature, and a `build` function that writes the instructions. Every array
must be C-contiguous, and no index is checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORDS = 16
"""The number of 64-bit words in a bit set of reference rows."""
LEAF = 32
"""The number of points in a leaf of the k-d tree."""
FAN = 16
"""The number of the k-d tree's boxes that are measured at once. It is a power of two."""

_PLACE_BITS = FAN - 1
"""The bits of a box's key that hold the box's place in its fan."""
_DISTANCE_BITS = ~_PLACE_BITS
_TAKEN = -1
"""The key of a box that has been tried. All its bits are set, so it sorts last and reads as NaN."""

_WORD = ir.IntType(64)
_DOUBLE = ir.DoubleType()
_BIT_SET = ir.VectorType(_WORD, WORDS)
_FAN_OF_KEYS = ir.VectorType(_WORD, FAN)
_ALIGNMENT = 8
"""NumPy aligns an array only as its elements need, where LLVM would expect a vector's alignment."""


@intrinsic  # type: ignore[untyped-decorator]
def divide(typing: Any, sets: Any, source: Any, target: Any, masks: Any, mask: Any) -> Any:
    """Divide the bit set `sets[source]` in two, and return the size of the part inside the mask.

    The part outside `masks[mask]` goes to `sets[target]`, and the part inside to
    `sets[target + 1]`. Both arrays have the shape (any number, WORDS).
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sets, source, target, masks, mask = _unpack(context, builder, signature, arguments)
        whole = _load(builder, sets, source, _BIT_SET)
        inside = builder.and_(whole, _load(builder, masks, mask, _BIT_SET))
        outside = builder.xor(whole, inside)
        _store(builder, sets, target, outside)
        _store(builder, sets, builder.add(target, _WORD(1)), inside)
        ones_in_words = _call(builder, f"llvm.ctpop.v{WORDS}i64", inside, returns=_BIT_SET)
        return _call(builder, f"llvm.vector.reduce.add.v{WORDS}i64", ones_in_words, returns=_WORD)

    return types.int64(sets, types.int64, types.int64, masks, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def measure(typing: Any, points: Any, leaf: Any, query: Any, reach: Any, distances: Any) -> Any:
    """Put the squared distances from `query` to the points of a leaf in `distances`.

    `points` has the shape (leaves, columns, LEAF). The result has a bit for each of the leaf's
    slots, which is set if that distance is at most `reach`.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        points, leaf, query, reach, distances = _unpack(context, builder, signature, arguments)
        squares = _squared_distances(builder, query, points, leaf, are_boxes=False)
        _store(builder, distances, _WORD(0), squares)
        is_near = builder.fcmp_ordered("<=", squares, _repeat(builder, reach, LEAF))
        bits = builder.bitcast(is_near, ir.IntType(LEAF))
        return builder.zext(bits, _WORD)

    return types.int64(points, types.int64, query, types.float64, distances), build


@intrinsic  # type: ignore[untyped-decorator]
def rank_boxes(typing: Any, fans: Any, fan: Any, query: Any, keys: Any, level: Any) -> Any:
    """Put a key for each box of `fans[fan]` in `keys[level]`.

    `fans` has the shape (fans, columns, 2, FAN), and `keys` has the shape (levels, FAN).

    A key is the bits of the box's squared distance from `query`, with the lowest bits replaced by
    the box's place. So keys sort as distances do. Clearing the place again gives a distance that
    is never more than the true one, so no box is skipped wrongly.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fans, fan, query, keys, level = _unpack(context, builder, signature, arguments)
        squares = _squared_distances(builder, query, fans, fan, are_boxes=True)
        bits = builder.bitcast(squares, _FAN_OF_KEYS)
        rounded_down = builder.and_(bits, _FAN_OF_KEYS([_DISTANCE_BITS] * FAN))
        places = _FAN_OF_KEYS(list(range(FAN)))
        _store(builder, keys, level, builder.or_(rounded_down, places))

    return types.void(fans, types.int64, query, keys, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def take_nearest(typing: Any, keys: Any, level: Any) -> Any:
    """Take the least key out of `keys[level]`, and return its box's place and squared distance.

    When no key is left, the distance is NaN.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys, level = _unpack(context, builder, signature, arguments)
        own_keys = _load(builder, keys, level, _FAN_OF_KEYS)
        least = _call(builder, f"llvm.vector.reduce.umin.v{FAN}i64", own_keys, returns=_WORD)

        is_least = builder.icmp_unsigned("==", own_keys, _repeat(builder, least, FAN))
        remaining = builder.select(is_least, _FAN_OF_KEYS([_TAKEN] * FAN), own_keys)
        _store(builder, keys, level, remaining)

        place = builder.and_(least, _WORD(_PLACE_BITS))
        distance = builder.bitcast(builder.and_(least, _WORD(_DISTANCE_BITS)), _DOUBLE)
        return context.make_tuple(builder, signature.return_type, (place, distance))

    return types.Tuple((types.int64, types.float64))(keys, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = cgutils.false_bit
        return builder.cttz(arguments[0], zero_is_undefined)

    return types.uint64(types.int64), build


def _squared_distances(
    builder: Any, query: Any, groups: Any, group: Any, *, are_boxes: bool
) -> Any:
    """Measure from `query` to each member of `groups[group]`, which is a leaf or a fan.

    For each column, a leaf has one vector of coordinates. A fan has two: the low ends of its
    boxes, and then the high ends.
    """
    width = FAN if are_boxes else LEAF
    vectors_in_a_column = _WORD(2 if are_boxes else 1)
    vector = ir.VectorType(_DOUBLE, width)
    column_count = query.nitems

    zeros = vector(None)
    total = cgutils.alloca_once(builder, vector)
    builder.store(zeros, total)
    with cgutils.for_range(builder, column_count) as column:
        coordinate = _repeat(builder, _load(builder, query, column.index, _DOUBLE), width)
        columns_before = builder.add(builder.mul(group, column_count), column.index)
        first_vector = builder.mul(columns_before, vectors_in_a_column)
        if are_boxes:
            low = _load(builder, groups, first_vector, vector)
            high = _load(builder, groups, builder.add(first_vector, _WORD(1)), vector)
            nearest = _clip(builder, coordinate, low, high)
        else:
            nearest = _load(builder, groups, first_vector, vector)
        difference = builder.fsub(coordinate, nearest)
        square = builder.fmul(difference, difference)
        builder.store(builder.fadd(builder.load(total), square), total)
    return builder.load(total)


def _clip(builder: Any, value: Any, low: Any, high: Any) -> Any:
    raised = builder.select(builder.fcmp_ordered(">", value, low), value, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)


def _unpack(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """List an intrinsic's arguments. Each array becomes a structure with `data` and `nitems`."""
    unpacked = []
    for kind, argument in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Array):
            unpacked.append(context.make_array(kind)(context, builder, argument))
        else:
            unpacked.append(argument)
    return unpacked


def _load(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    """Read `array[index]`, taking the array as a flat run of values of this kind."""
    return builder.load(_address(builder, array, index, kind), align=_ALIGNMENT, typ=kind)


def _store(builder: Any, array: Any, index: Any, value: Any) -> None:
    """Write `array[index]`, taking the array as a flat run of values like this one."""
    builder.store(value, _address(builder, array, index, value.type), align=_ALIGNMENT)


def _address(builder: Any, array: Any, index: Any, kind: Any) -> Any:
    start = builder.bitcast(array.data, kind.as_pointer())
    return builder.gep(start, [index])


def _repeat(builder: Any, value: Any, width: int) -> Any:
    """Make a vector that has `value` in each of its places."""
    index = ir.IntType(32)
    empty = ir.VectorType(value.type, width)(None)
    in_first_place = builder.insert_element(empty, value, index(0))
    always_the_first = ir.VectorType(index, width)(None)
    return builder.shuffle_vector(in_first_place, in_first_place, always_the_first)


def _call(builder: Any, name: str, argument: Any, *, returns: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(returns, [argument.type])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [argument])
