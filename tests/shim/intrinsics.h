/* What the shim compiles kernels against, in place of engine/device/intrinsics.cuh. It includes
 * nothing, as kernels do under NVRTC, which also keeps each compile short. The shim's C sees only
 * the two structs. */
#pragma once

/* What the shim does for a running kernel. `line` tells one call from another. */
struct shim_services {
    unsigned (*sync_block)(unsigned flag, int line);
    void (*sync_cluster)(int line);
    unsigned (*exchange)(unsigned word, int mask, int line);
    unsigned *(*sized_shared)(void);
    float (*float16_widen)(unsigned short half);
    unsigned short (*float16_narrow)(float value);
    float (*bfloat16_widen)(unsigned short half);
    unsigned short (*bfloat16_narrow)(float value);
};

/* What a compiled kernel exports, as "shim_kernel". */
struct shim_kernel {
    void (*run_thread)(const struct shim_services *services, const void *parameter);
    unsigned *thread_index;
    unsigned *block_index;
    unsigned *run_index;
    unsigned max_threads;
    unsigned parameter_bytes;
};

#ifdef __cplusplus

static const shim_services *shim;
static struct {
    unsigned x, y;
} threadIdx, blockIdx;

#define DEVICE inline
#define KERNEL(threads, blocks)                  \
    static const unsigned max_threads = threads; \
    static void
#define CLUSTER_KERNEL(blocks, threads) KERNEL(threads, 0)
#define KERNEL_ARGUMENT const
#define BLOCK_SHARED static /* Blocks take turns only at a cluster's barrier. */
#define UNROLL
#define UNROLL_BY_FOUR
#define ROLLED
#define SELDOM_CALLED inline

template <class Parameter> Parameter parameter_of(void (*kernel)(Parameter));

/* The shim puts this after each kernel's source. */
#define EXPORT_KERNEL(name)                                                      \
    using Parameter = decltype(parameter_of(name));                              \
    static void run_thread(const shim_services *services, const void *parameter) \
    {                                                                            \
        shim = services;                                                         \
        name(*static_cast<const Parameter *>(parameter));                        \
    }                                                                            \
    __attribute__((visibility("default"))) struct shim_kernel shim_kernel = {    \
        run_thread,  &threadIdx.x, &blockIdx.x,                                  \
        &blockIdx.y, max_threads,  (unsigned)sizeof(Parameter)};

DEVICE void sync_block(int line = __builtin_LINE())
{
    shim->sync_block(false, line);
}

DEVICE bool sync_block_any(bool flag, int line = __builtin_LINE())
{
    return shim->sync_block(flag, line);
}

DEVICE void end_loads()
{
}

DEVICE unsigned exchange_in_warp(unsigned word, int mask, int line = __builtin_LINE())
{
    return shim->exchange(word, mask, line);
}

DEVICE unsigned take_in_warp(unsigned word, int lane, int line = __builtin_LINE())
{
    return shim->exchange(word, (lane ^ (int)threadIdx.x) & 31, line);
}

DEVICE unsigned lanes_that_agree(bool flag, int line = __builtin_LINE())
{
    unsigned lanes = (unsigned)flag << threadIdx.x % 32;
    for (int mask = 1; mask < 32; mask *= 2)
        lanes |= shim->exchange(lanes, mask, line);
    return flag ? lanes : ~lanes;
}

template <int Blocks, int MostWords> struct Courier {
    static void open()
    {
    }

    template <int Count> static void trade(int turn, unsigned (&words)[Count])
    {
        static_assert(Count <= MostWords);
        static unsigned boxes[Blocks][Count];
        __builtin_memcpy(boxes[blockIdx.x % Blocks], words, sizeof words);
        shim->sync_cluster(2 * turn + 1);
        __builtin_memcpy(words, boxes[threadIdx.x % Blocks], sizeof words);
        shim->sync_cluster(2 * turn + 2);
    }
};

DEVICE void fence_device()
{
}

DEVICE void fence_system()
{
}

DEVICE void store_for_host(unsigned long long *address, unsigned long long word)
{
    *address = word;
}

DEVICE unsigned long long load_in_order(const unsigned long long *address)
{
    return *address;
}

DEVICE unsigned long long clock_ns()
{
    static unsigned long long now;
    return now += 10000;
}

DEVICE bool arrive(unsigned *counter, unsigned expected)
{
    const unsigned before = *counter;
    *counter = before >= expected - 1 ? 0 : before + 1;
    return before == expected - 1;
}

DEVICE unsigned *sized_shared()
{
    return shim->sized_shared();
}

template <class T> DEVICE T atomic_add(T *address, T term)
{
    return (*address += term) - term;
}

template <class T> DEVICE void atomic_maximum(T *address, T term)
{
    *address = term > *address ? term : *address;
}

template <class T> DEVICE bool claim(T *address, T value)
{
    *address = *address ? *address : value;
    return *address == value;
}

template <class T> DEVICE T peek(const T *address)
{
    return *address;
}

DEVICE unsigned load_coherent(const unsigned *address)
{
    return *address;
}

DEVICE unsigned long long load_posted(const unsigned long long *address)
{
    return *address;
}

DEVICE void post(unsigned long long *address, unsigned long long words)
{
    *address = words;
}

/* All earlier blocks have ended, so what is not there yet never will be. */
DEVICE void keep_waiting()
{
    __builtin_trap();
}

DEVICE void begin_copy(void *shared, const void *global)
{
    struct alignas(16) Bytes {
        char bytes[16];
    };
    *static_cast<Bytes *>(shared) = *static_cast<const Bytes *>(global);
}

DEVICE void end_copies()
{
}

/* Reads both ends, for the sanitizers to check. */
DEVICE void prefetch(const void *first, unsigned bytes)
{
    unsigned long long ends[2];
    __builtin_memcpy(&ends[0], first, sizeof *ends);
    ends[1] = static_cast<const unsigned long long *>(first)[bytes / sizeof *ends - 1];
}

DEVICE unsigned shift_pair(unsigned low, unsigned high, unsigned bits)
{
    return ((unsigned long long)high << 32 | low) >> bits;
}

DEVICE unsigned reverse_bits(unsigned word)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (word >> bit & 1) << (31 - bit);
    return reversed;
}

DEVICE int count_bits(unsigned word)
{
    return __builtin_popcount(word);
}

DEVICE float exp2_or_zero(float value)
{
    return value < -126 ? 0 : __builtin_exp2f(value);
}

/* As far off as the GPU's may be. */
DEVICE float rough_reciprocal(float value)
{
    return 0x1.000002p0F / value;
}

DEVICE unsigned multiply_high(unsigned a, unsigned b)
{
    return (unsigned long long)a * b >> 32;
}

DEVICE unsigned long long multiply_high(unsigned long long a, unsigned long long b)
{
    return (unsigned __int128)a * b >> 64;
}

DEVICE unsigned float_to_bits(float value)
{
    return __builtin_bit_cast(unsigned, value);
}

DEVICE float float_from_bits(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

#define float16_widen shim->float16_widen
#define float16_narrow shim->float16_narrow
#define bfloat16_widen shim->bfloat16_widen
#define bfloat16_narrow shim->bfloat16_narrow
#define memcpy __builtin_memcpy

/* The math library, overloaded for float and double as CUDA's is. */
#define MATH(name)                                                   \
    template <class... Rest> DEVICE float name(float a, Rest... b)   \
    {                                                                \
        return __builtin_##name##f(a, b...);                         \
    }                                                                \
    template <class... Rest> DEVICE double name(double a, Rest... b) \
    {                                                                \
        return __builtin_##name(a, b...);                            \
    }

/* clang-format off */
MATH(fabs) MATH(copysign) MATH(nextafter) MATH(fmin) MATH(fmax) MATH(fma) MATH(fmod)
MATH(floor) MATH(ceil) MATH(trunc) MATH(rint) MATH(sqrt) MATH(hypot) MATH(pow) MATH(erf)
MATH(exp) MATH(expm1) MATH(log) MATH(log1p) MATH(log2) MATH(log10)
MATH(sin) MATH(cos) MATH(tan) MATH(asin) MATH(acos) MATH(atan) MATH(atan2)
MATH(sinh) MATH(cosh) MATH(tanh) MATH(asinh) MATH(acosh) MATH(atanh)
MATH(cbrt) MATH(exp2) MATH(erfc) MATH(lgamma) MATH(ldexp)
    /* clang-format on */

    extern "C" double special_erfinv(double y);
extern "C" double special_erfcinv(double y);
#define erfinv(y) special_erfinv(y)
#define erfcinv(y) special_erfcinv(y)

#define isnan(value) (__builtin_isnan(value) != 0)
#define isinf(value) (__builtin_isinf(value) != 0)
#define isfinite(value) (__builtin_isfinite(value) != 0)
#define signbit(value) (__builtin_signbit(value) != 0)

#endif
