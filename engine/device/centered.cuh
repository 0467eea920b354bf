// Reducers whose terms are centered on the maximum or the mean, which they find as they go. They
// keep a tile's terms, each in the slot that `add` names, and center them in `end_tile`.
#pragma once

#include "reducers.cuh"

template <class T> struct ExponentialsRule {
    struct Total {
        T peak;
        T center; // At most 1 below the peak, and never -inf.
        T sum;    // Of exp(x - center).
    };

    static DEVICE Total identity()
    {
        return {op_lowest<T>(), sizeof(T) == 4 ? (T)-0x1.fffffep127 : (T)-0x1.fffffffffffffp1023,
                0};
    }

    static DEVICE Total merge(Total a, Total b)
    {
        const T scale = exp(-fabs(a.center - b.center));
        return {op_maximum(a.peak, b.peak), a.center < b.center ? b.center : a.center,
                a.center < b.center ? a.sum * scale + b.sum : b.sum * scale + a.sum};
    }
};

// sum(exp(x - max(x))), with the same NaN where the maximum is infinite.
template <class T, int Slots> struct SumOfExponentials : Reducer<ExponentialsRule<T>> {
    T terms[Slots];
    T excess = 0;

    DEVICE SumOfExponentials()
    {
        UNROLLED(slot, Slots)
            terms[slot] = op_lowest<T>();
    }

    DEVICE void add(int slot, T x)
    {
        terms[slot] = x;
    }

    DEVICE void end_tile()
    {
        auto &total = this->total;
        UNROLLED(slot, Slots)
            total.peak = op_maximum(total.peak, terms[slot]);
        // Each move shrinks the errors of those before it, which would pile up on rising data if
        // the center followed every new peak.
        if (total.peak > total.center + 1) {
            const T scale = exp(total.center - total.peak);
            total.center = total.peak;
            total.sum *= scale;
            excess *= scale;
        }
        T tile = 0;
        UNROLLED(slot, Slots) {
            tile += exp(terms[slot] - total.center);
            terms[slot] = op_lowest<T>();
        }
        op_accumulate(&total.sum, &excess, tile);
    }

    DEVICE T result() const
    {
        return this->total.sum * exp(this->total.center - this->total.peak);
    }
};

// A mean is `center + drift / count`, with twice the digits of a float64, so nothing is lost far
// from zero.
template <int Operands> struct ComomentRule {
    static constexpr int LAST = Operands - 1;

    struct Total {
        float64 count;
        float64 center[Operands];
        float64 drift[Operands]; // The sum of the deviations from the center.
        float64 products;        // The sum of their products.
    };

    static DEVICE Total identity()
    {
        return {};
    }

    static DEVICE Total merge(Total a, Total b)
    {
        Total both = {a.count + b.count, {}, {}, a.products + b.products};
        const float64 share = share_of(both.count);
        UNROLLED(i, Operands) {
            a.center[i] = a.count > 0 ? a.center[i] : b.center[i];
            const float64 drift = fma(b.center[i] - a.center[i], b.count, a.drift[i] + b.drift[i]);
            both.center[i] = fma(drift, share, a.center[i]);
        }
        both.products += move(a, both);
        both.products += move(b, both);
        return both;
    }

    // A center need only be near the mean.
    static DEVICE float64 share_of(float64 count)
    {
        return rough_reciprocal(fmax((float32)count, 1.0F));
    }

  private:
    // Adds the part's drift about the center of the whole to it, and returns what its products
    // gain.
    static DEVICE float64 move(const Total &part, Total &whole)
    {
        float64 step[Operands];
        float64 drift[Operands];
        UNROLLED(i, Operands) {
            step[i] = part.center[i] - whole.center[i];
            drift[i] = fma(step[i], part.count, part.drift[i]);
            whole.drift[i] += drift[i];
        }
        return fma(step[0], drift[LAST], step[LAST] * part.drift[0]);
    }
};

// sum((x - mean(x)) * (y - mean(y))). With one operand, y is x.
template <class T, int Slots, int Operands> struct Comoment : Reducer<ComomentRule<Operands>> {
    using Rule = ComomentRule<Operands>;
    using Total = typename Rule::Total;
    static constexpr bool is_symmetric = false;

    T terms[Operands][Slots] = {};
    T latest[Operands] = {};
    uint32 present[(Slots + 31) / 32] = {};
    float64 excess = 0;

    DEVICE void add(int slot, T x)
    {
        terms[0][slot] = latest[0] = x;
        present[slot / 32] |= 1U << slot % 32;
    }

    DEVICE void add(int slot, T x, T y)
    {
        add(slot, x);
        terms[Rule::LAST][slot] = latest[Rule::LAST] = y;
    }

    // Any one term is within sqrt(n) deviations of the mean. So it serves as a center for good
    // where there are log2(n) digits to spare; otherwise each tile finds its own.
    DEVICE void end_tile()
    {
        Total &total = this->total;
        if constexpr (sizeof(T) < sizeof(float64)) {
            if (total.count == 0)
                UNROLLED(i, Operands)
                    total.center[i] = latest[i];
            take_tile(total);
        } else {
            Total tile = {};
            UNROLLED(i, Operands)
                tile.center[i] = rough_mean(i);
            take_tile(tile);
            float64 products = total.products;
            total.products = 0;
            this->absorb(tile);
            op_accumulate(&products, &excess, total.products);
            total.products = products;
        }
    }

    DEVICE T result() const
    {
        const Total &total = this->total;
        const float64 sum =
            total.products - total.drift[0] * (total.drift[Rule::LAST] / total.count);
        if (Operands > 1)
            return (T)sum;
        // With finite terms, a NaN can only be left of squares that overflowed.
        const bool has_overflowed = sum != sum && total.center[0] - total.center[0] == 0;
        return (T)(has_overflowed ? op_highest<float64>() : sum < 0 ? 0 : sum);
    }

  private:
    DEVICE bool has(int slot) const
    {
        return present[slot / 32] & 1U << slot % 32;
    }

    DEVICE int count() const
    {
        int bits = 0;
        UNROLLED(w, (Slots + 31) / 32)
            bits += count_bits(present[w]);
        return bits;
    }

    // Measuring from one of the terms gives equal ones exactly their own value.
    DEVICE float64 rough_mean(int i) const
    {
        float64 sum = 0;
        UNROLLED(slot, Slots)
            if (has(slot))
                sum += terms[i][slot] - latest[i];
        return fma(sum, Rule::share_of(count()), latest[i]);
    }

    // Adds the terms' deviations from the center of `total` to it.
    DEVICE void take_tile(Total &total)
    {
        total.count += count();
        UNROLLED(slot, Slots) {
            float64 deviations[Operands];
            UNROLLED(i, Operands) {
                deviations[i] = terms[i][slot] - total.center[i];
                terms[i][slot] = 0; // Or it would take a register until the next tile.
            }
            if (!has(slot))
                continue;
            UNROLLED(i, Operands)
                total.drift[i] += deviations[i];
            total.products = fma(deviations[0], deviations[Rule::LAST], total.products);
        }
        UNROLLED(w, (Slots + 31) / 32)
            present[w] = 0;
    }
};
