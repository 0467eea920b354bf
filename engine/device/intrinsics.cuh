// Everything that kernels need from the GPU itself, beyond threadIdx, blockIdx and the math
// library. Tests replace this one file to run kernels on the host.
#pragma once

#define DEVICE __device__ __forceinline__
#define KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define CLUSTER_KERNEL(blocks, threads) KERNEL(threads, 0) __cluster_dims__(blocks, 1, 1)
#define KERNEL_ARGUMENT const __grid_constant__
#define BLOCK_SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_FOUR _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")
#define SELDOM_CALLED __device__ __noinline__

DEVICE void sync_block()
{
    __syncthreads();
}

// A barrier that also tells every thread whether any of them passed true.
DEVICE bool sync_block_any(bool flag)
{
    return __syncthreads_or(flag);
}

// Keeps the loads before it ahead of the work after it. To save registers the assembler would use
// each before it issues the next, which took a long softmax from 1.05 times the memory floor
// to 1.5. But it moves nothing across a loop, even one that never runs.
DEVICE void end_loads()
{
    asm volatile("{ .reg .pred never; setp.eq.u32 never, %0, 0; @!never bra done;"
                 "again: bar.warp.sync -1; @never bra again; done: }" ::"r"(gridDim.y)
                 : "memory");
}

// The word passed by the lane whose number differs by `mask`. The whole warp must call it.
DEVICE unsigned exchange_in_warp(unsigned word, int mask)
{
    return __shfl_xor_sync(0xffffffffU, word, mask);
}

// The same from the lane of that number, modulo the warp's size.
DEVICE unsigned take_in_warp(unsigned word, int lane)
{
    return __shfl_sync(0xffffffffU, word, lane);
}

// A bit for each lane whose flag is, like this one's, 0 or not 0. The whole warp must call it.
DEVICE unsigned lanes_that_agree(unsigned flag)
{
    unsigned lanes;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; @!p "
                 "not.b32 %0, %0; }"
                 : "=r"(lanes)
                 : "r"(flag));
    return lanes;
}

// Carries a few words between the blocks of a cluster, which takes sm_90. Words are pushed, and
// counted in by a barrier at the receiver: the cluster's own barrier would add two memory fences.
template <int Blocks, int MostWords> struct Courier {
    struct Box {
        unsigned long long barrier;
        unsigned words[MostWords][Blocks];
    };

    // Two, because a quick block may send again while a slow one still reads.
    static DEVICE Box &box(int turn)
    {
        __shared__ Box boxes[2];
        return boxes[turn % 2];
    }

    static DEVICE unsigned address(const void *shared, unsigned block)
    {
        unsigned remote;
        asm("mapa.shared::cluster.u32 %0, %1, %2;"
            : "=r"(remote)
            : "r"(address(shared)), "r"(block));
        return remote;
    }

    static DEVICE unsigned address(const void *shared)
    {
        return (unsigned)__cvta_generic_to_shared(shared);
    }

    // Every thread calls this first.
    static DEVICE void open()
    {
        if (threadIdx.x == 0)
            asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 1;"
                         "fence.mbarrier_init.release.cluster;" ::"r"(address(&box(0).barrier)),
                         "r"(address(&box(1).barrier))
                         : "memory");
        asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    }

    // Trades this block's `words` for those of block threadIdx.x % Blocks. Turns count from 0, and
    // the block passes a barrier of its own between one and the next.
    template <int Count> static DEVICE void trade(int turn, unsigned (&words)[Count])
    {
        Box &ours = box(turn);
        if (turn == 0)
            asm volatile("barrier.cluster.wait;" ::: "memory");
        if (threadIdx.x == 0)
            asm volatile(
                "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address(&ours.barrier)),
                "r"(4 * Count * Blocks)
                : "memory");
        UNROLL
        for (int w = 0; w < Count && threadIdx.x < Blocks; w++)
            asm volatile(
                "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
                    address(&ours.words[w][blockIdx.x % Blocks], threadIdx.x)),
                "r"(words[w]), "r"(address(&ours.barrier, threadIdx.x))
                : "memory");
        for (unsigned is_full = 0; !is_full;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; "
                         "selp.u32 %0, 1, 0, p; }"
                         : "=r"(is_full)
                         : "r"(address(&ours.barrier)), "r"(turn / 2 % 2)
                         : "memory");
        UNROLL
        for (int w = 0; w < Count; w++)
            words[w] = ours.words[w][threadIdx.x % Blocks];
    }
};

// Orders this thread's memory accesses as other blocks see them.
DEVICE void fence_device()
{
    __threadfence();
}

// The same as the host sees them.
DEVICE void fence_system()
{
    __threadfence_system();
}

DEVICE void store_for_host(unsigned long long *address, unsigned long long word)
{
    *(volatile unsigned long long *)address = word;
}

// What is read after this is no older than the word, whoever wrote it.
DEVICE unsigned long long load_in_order(const unsigned long long *address)
{
    unsigned long long word;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(word) : "l"(address) : "memory");
    return word;
}

DEVICE unsigned long long clock_ns()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Counts one arrival and tells whether it was the last of `expected`, which resets the counter.
DEVICE bool arrive(unsigned *counter, unsigned expected)
{
    return atomicInc(counter, expected - 1) == expected - 1;
}

// The shared memory that the launch asked for.
DEVICE unsigned *sized_shared()
{
    extern __shared__ __align__(16) unsigned sized_words[];
    return sized_words;
}

// These are for unsigned integers, in shared or global memory. The first returns what was there.
template <class T> DEVICE T atomic_add(T *address, T term)
{
    return atomicAdd(address, term);
}

template <class T> DEVICE void atomic_maximum(T *address, T term)
{
    atomicMax(address, term);
}

// Replaces 0 with `value`, and tells whether that is what the address now holds.
template <class T> DEVICE bool claim(T *address, T value)
{
    const T old = atomicCAS(address, (T)0, value);
    return old == 0 || old == value;
}

// Reads what other threads may be changing atomically.
template <class T> DEVICE T peek(const T *address)
{
    return *(const volatile T *)address;
}

// Reads past the processor's own cache, for what another block wrote during this launch.
DEVICE unsigned load_coherent(const unsigned *address)
{
    return __ldcg(address);
}

// The same for a pair of words, which is read and written in one piece.
DEVICE unsigned long long load_posted(const unsigned long long *address)
{
    return *(const volatile unsigned long long *)address;
}

// A plain store is seen so much later that a scan took 1.15 times the memory floor, against 1.07.
DEVICE void post(unsigned long long *address, unsigned long long words)
{
    atomicExch(address, words);
}

// Called between one look at what another block is to post and the next.
DEVICE void keep_waiting()
{
    __nanosleep(100);
}

// Starts to copy 16 aligned bytes to shared memory, without taking registers where the GPU can.
DEVICE void begin_copy(void *shared, const void *global)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(shared)),
                 "l"(global));
#else
    *(uint4 *)shared = *(const uint4 *)global;
#endif
}

// Waits for this thread's copies.
DEVICE void end_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Starts to bring aligned bytes into the cache that processors share, from sm_90 on.
DEVICE void prefetch(const void *first, unsigned bytes)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
#endif
}

// The word that starts `bits` into the pair.
DEVICE unsigned shift_pair(unsigned low, unsigned high, unsigned bits)
{
    return __funnelshift_r(low, high, bits);
}

DEVICE unsigned reverse_bits(unsigned word)
{
    return __brev(word);
}

DEVICE int count_bits(unsigned word)
{
    return __popc(word);
}

// Zero in place of a subnormal result.
DEVICE float exp2_or_zero(float value)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE float rough_reciprocal(float value)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

DEVICE unsigned multiply_high(unsigned a, unsigned b)
{
    return __umulhi(a, b);
}

DEVICE unsigned long long multiply_high(unsigned long long a, unsigned long long b)
{
    return __umul64hi(a, b);
}

// From here on, the device's forms of what common/half.h has.

DEVICE unsigned float_to_bits(float value)
{
    return __float_as_uint(value);
}

DEVICE float float_from_bits(unsigned bits)
{
    return __uint_as_float(bits);
}

DEVICE float float16_widen(unsigned short half)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

DEVICE unsigned short float16_narrow(float value)
{
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

DEVICE float bfloat16_widen(unsigned short half)
{
    return __uint_as_float((unsigned)half << 16);
}

DEVICE unsigned short bfloat16_narrow(float value)
{
#if __CUDA_ARCH__ >= 800
    unsigned short half;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    const unsigned bits = __float_as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

#if __CUDA_ARCH__ >= 800
// One instruction each, with the results of the templates in float_ops.h that they overload.

DEVICE float op_minimum(float a, float b)
{
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

DEVICE float op_maximum(float a, float b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif
