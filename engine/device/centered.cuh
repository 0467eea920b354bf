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

// A term of a sum that is at least 1. Its argument's rounding grows only as fast as its share of
// the sum shrinks, and a subnormal result cannot count.
DEVICE float32 exp_for_sum(float32 x)
{
    constexpr float64 LOG2_E = 1.4426950408889634;
    constexpr float32 HIGH = (float32)LOG2_E;
    return exp2_or_zero(fma(x, HIGH, x * (float32)(LOG2_E - HIGH)));
}

DEVICE float64 exp_for_sum(float64 x)
{
    return exp(x);
}

// sum(exp(x - max(x))), with the same NaN where the maximum is infinite.
template <class T, int Slots>
struct SumOfExponentials : WithExcess<Reducer<ExponentialsRule<T>>, T> {
    T terms[Slots];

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
            total.peak = fmax(total.peak, terms[slot]); // A NaN reaches the sum anyway.
        // Each move shrinks the errors of those before it, which would pile up on rising data if
        // the center followed every new peak.
        if (total.peak > total.center + 1) {
            const T scale = exp(total.center - total.peak);
            total.center = total.peak;
            total.sum *= scale;
            this->excess *= scale;
        }
        T tile = 0;
        UNROLLED(slot, Slots) {
            tile += exp_for_sum(terms[slot] - total.center);
            terms[slot] = op_lowest<T>();
        }
        op_accumulate(&total.sum, &this->excess, tile);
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

    // The same total about its mean.
    static DEVICE Total recentered(Total old)
    {
        Total moved = {old.count, {}, {}, old.products};
        UNROLLED(i, Operands)
            moved.center[i] = fma(old.drift[i], share_of(old.count), old.center[i]);
        moved.products += move(old, moved);
        return moved;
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
template <class T, int Slots, int Operands>
struct Comoment : WithExcess<Reducer<ComomentRule<Operands>>, float64> {
    using Rule = ComomentRule<Operands>;
    using Total = typename Rule::Total;
    static constexpr bool is_symmetric = false;

    T terms[Operands][Slots] = {}; // A slot without one holds the center, and so adds nothing.
    uint32 present[(Slots + 31) / 32] = {};

    DEVICE void add(int slot, T x)
    {
        terms[0][slot] = x;
        present[slot / 32] |= 1U << slot % 32;
    }

    DEVICE void add(int slot, T x, T y)
    {
        add(slot, x);
        terms[Rule::LAST][slot] = y;
    }

    DEVICE void end_tile()
    {
        Total &total = this->total;
        if (total.count == 0)
            UNROLLED(i, Operands)
                total.center[i] = find_center(terms[i]);
        float64 products = total.products;
        total.products = 0;
        take_tile(total);
        if constexpr (has_spare_digits) {
            products += total.products;
        } else {
            total = Rule::recentered(total);
            op_accumulate(&products, &this->excess, total.products);
        }
        total.products = products;
        empty_slots();
    }

    template <class Progress> DEVICE void resume(Progress from)
    {
        Comoment::WithExcess::resume(from);
        empty_slots();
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
    // Any one term is within sqrt(n) deviations of the mean, and so serves as a center for good
    // where there are log2(n) digits to spare. Otherwise the center follows the mean of the tiles
    // so far.
    static constexpr bool has_spare_digits = sizeof(T) < sizeof(float64);

    DEVICE void empty_slots()
    {
        UNROLLED(i, Operands)
            UNROLLED(slot, Slots)
                terms[i][slot] = (T)this->total.center[i];
    }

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
    DEVICE T find_center(T *slots) const
    {
        T center = 0;
        UNROLLED(slot, Slots)
            center = has(slot) ? slots[slot] : center;
        if constexpr (!has_spare_digits) {
            T sum = 0;
            UNROLLED(slot, Slots)
                sum += has(slot) ? slots[slot] - center : 0;
            center = fma(sum, Rule::share_of(count()), center);
        }
        UNROLLED(slot, Slots)
            slots[slot] = has(slot) ? slots[slot] : center;
        return center;
    }

    DEVICE void take_tile(Total &total)
    {
        total.count += count();
        UNROLLED(slot, Slots) {
            float64 deviations[Operands];
            UNROLLED(i, Operands) {
                deviations[i] = terms[i][slot] - total.center[i];
                total.drift[i] += deviations[i];
            }
            total.products = fma(deviations[0], deviations[Rule::LAST], total.products);
        }
        UNROLLED(w, (Slots + 31) / 32)
            present[w] = 0;
    }
};
