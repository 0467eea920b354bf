/* Sorts and merges keys of one type T with a bitonic network. keyed.c includes this once for each.
 *
 * Every comparison puts the lower key first. So the keys that a power of two would lack can be
 * taken for the highest, and their comparisons are skipped. */

#define LANES (VECTOR_BYTES / sizeof(T))
#define VECTOR TYPED(vector)

typedef T VECTOR __attribute__((vector_size(VECTOR_BYTES), may_alias));

SPECIALIZED VECTOR TYPED(lane_numbers)(void)
{
    static const T numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    VECTOR vector;
    memcpy(&vector, numbers, sizeof vector);
    return vector;
}

/* Lane i gets lane i ^ distance. */
SPECIALIZED VECTOR TYPED(exchange)(VECTOR keys, T distance)
{
    return SHUFFLE(keys, TYPED(lane_numbers)() ^ distance);
}

SPECIALIZED void TYPED(order)(VECTOR *low, VECTOR *high)
{
    const VECTOR swapped_bits = (*low ^ *high) & (VECTOR)(*low > *high);
    *low ^= swapped_bits;
    *high ^= swapped_bits;
}

/* Orders each lane i with lane i ^ distance. */
SPECIALIZED VECTOR TYPED(order_lanes)(VECTOR keys, T distance)
{
    VECTOR others = TYPED(exchange)(keys, distance);
    TYPED(order)(&keys, &others);
    const VECTOR lanes = TYPED(lane_numbers)();
    const VECTOR is_lower = (VECTOR)(lanes < (lanes ^ distance));
    return (keys & is_lower) | (others & ~is_lower);
}

/* Sorts each bitonic stretch of `run` lanes. */
SPECIALIZED VECTOR TYPED(clean_lanes)(VECTOR keys, T run)
{
#pragma GCC unroll 4
    for (T distance = LANES / 2; distance > 0; distance /= 2)
        if (distance < run)
            keys = TYPED(order_lanes)(keys, distance);
    return keys;
}

/* The same for `run` vectors. */
static void TYPED(clean)(VECTOR *keys, size_t count, size_t run)
{
    for (size_t distance = run / 2; distance > 0; distance /= 2)
        for (size_t i = distance; i < count; i = (i + 1) | distance)
            TYPED(order)(&keys[i - distance], &keys[i]);
    for (size_t i = 0; i < count; i++)
        keys[i] = TYPED(clean_lanes)(keys[i], LANES);
}

/* Returns how many vectors there are then. */
static size_t TYPED(pad)(T *keys, size_t count)
{
    memset(keys + count, 0xff, -count % LANES * sizeof(T));
    return DIVIDE_UP(count, LANES);
}

static void TYPED(sort)(void *block, size_t key_count)
{
    VECTOR *keys = block;
    const size_t count = TYPED(pad)(block, key_count);
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 4
        for (T run = 2; run <= LANES; run *= 2)
            keys[i] = TYPED(clean_lanes)(TYPED(order_lanes)(keys[i], run - 1), run / 2);
    }
    for (size_t half = 1; half < count; half *= 2) {
        for (size_t i = half; i < count; i = (i + 1) | half) {
            VECTOR mirrored = TYPED(exchange)(keys[i], LANES - 1);
            TYPED(order)(&keys[i ^ (2 * half - 1)], &mirrored);
            keys[i] = TYPED(exchange)(mirrored, LANES - 1);
        }
        TYPED(clean)(keys, count, half);
    }
}

/* The runs are the keys before `middle`, and those from there to `end`. Returns how many of the
 * lowest `count` keys are in the first. */
static size_t TYPED(split)(const T *keys, size_t middle, size_t end, size_t count)
{
    size_t low = count - MIN(count, end - middle);
    for (size_t high = MIN(count, middle); low < high;) {
        const size_t at = (low + high) / 2;
        if (keys[at] <= keys[middle + count - 1 - at])
            low = at + 1;
        else
            high = at;
    }
    return low;
}

/* One run's share backward and the other's forward make a bitonic sequence. */
static void TYPED(merge)(T *out, const T *keys, size_t middle, size_t end, size_t start,
                         size_t count)
{
    const size_t before = TYPED(split)(keys, middle, end, start);
    const size_t taken = TYPED(split)(keys, middle, end, start + count) - before;
    for (size_t i = 0; i < taken; i++)
        out[i] = keys[before + taken - 1 - i];
    memcpy(out + taken, keys + middle + start - before, (count - taken) * sizeof(T));

    const size_t vectors = TYPED(pad)(out, count);
    size_t run = 1;
    while (run < vectors)
        run *= 2;
    TYPED(clean)((VECTOR *)out, vectors, run);
}

#undef T
