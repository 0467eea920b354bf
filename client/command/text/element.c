#include "client/command/text/element.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/dtype.h"
#include "common/half.h"

/* Python writes an exponent outside this range. */
#define MIN_POSITIONAL_EXPONENT (-4)
#define MAX_POSITIONAL_EXPONENT 15

/* Any decimal of `sure_digits` survives a trip through a normal number of the format. So if a
 * shorter text exists, it is that one without its trailing zeros, and the search can start there.
 */
static const struct {
    int sure_digits;
    double min_normal;
} formats[DTYPE_COUNT] = {
    [FW_FLOAT16] = {3, 0x1p-14},
    [FW_BFLOAT16] = {2, FLT_MIN},
    [FW_FLOAT32] = {FLT_DIG, FLT_MIN},
    [FW_FLOAT64] = {DBL_DIG, DBL_MIN},
};

static double float_value(fw_dtype dtype, uint64_t bits)
{
    if (dtype == FW_FLOAT16)
        return float16_widen((uint16_t)bits);
    if (dtype == FW_BFLOAT16)
        return bfloat16_widen((uint16_t)bits);
    if (dtype == FW_FLOAT32)
        return float_from_bits((uint32_t)bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double read_back(fw_dtype dtype, const char *text)
{
    if (dtype == FW_FLOAT16)
        return float16_widen(float16_narrow(strtof(text, NULL)));
    if (dtype == FW_BFLOAT16)
        return bfloat16_widen(bfloat16_narrow(strtof(text, NULL)));
    return dtype == FW_FLOAT32 ? strtof(text, NULL) : strtod(text, NULL);
}

static bool try_digits(struct element_text *printed, fw_dtype dtype, double magnitude, int length)
{
    snprintf(printed->text, sizeof printed->text, "%#.*e", length - 1, magnitude);
    if (length == DBL_DECIMAL_DIG || read_back(dtype, printed->text) == magnitude)
        return true;
    if (frexp(magnitude, &(int){0}) != 0.5)
        return false;

    /* Floats are further apart above a power of two, so the next decimal up may read back. */
    const int rounding = fegetround();
    fesetround(FE_UPWARD);
    snprintf(printed->text, sizeof printed->text, "%#.*e", length - 1, magnitude);
    fesetround(rounding);
    return read_back(dtype, printed->text) == magnitude;
}

/* A number of the form d.ddd times a power of ten. */
struct decimal {
    char digits[DBL_DECIMAL_DIG + 1];
    int length;
    int exponent;
};

static struct decimal shortest_decimal(fw_dtype dtype, double magnitude)
{
    struct element_text printed;
    int length = magnitude < formats[dtype].min_normal ? 1 : formats[dtype].sure_digits;
    while (!try_digits(&printed, dtype, magnitude, length))
        length++;

    struct decimal decimal = {.digits = {printed.text[0]}, .length = length};
    decimal.exponent = (int)strtol(strchr(printed.text, 'e') + 1, NULL, 10);
    memcpy(decimal.digits + 1, printed.text + 2, (size_t)length - 1);
    while (decimal.length > 1 && decimal.digits[decimal.length - 1] == '0')
        decimal.digits[--decimal.length] = '\0';
    return decimal;
}

static void write_positional(char *out, const struct decimal *decimal)
{
    const int highest = MAX(decimal->exponent, 0);
    const int lowest = MIN(decimal->exponent - decimal->length + 1, -1);
    for (int place = highest; place >= lowest; place--) {
        const int i = decimal->exponent - place;
        *out++ = (char)(i >= 0 && i < decimal->length ? decimal->digits[i] : '0');
        if (place == 0)
            *out++ = '.';
    }
    *out = '\0';
}

static void write_float(char *out, fw_dtype dtype, double value)
{
    if (signbit(value) && !isnan(value))
        *out++ = '-';
    if (!isfinite(value)) {
        sprintf(out, "%s", isnan(value) ? "nan" : "inf");
        return;
    }
    const struct decimal decimal = shortest_decimal(dtype, fabs(value));
    if (decimal.exponent >= MIN_POSITIONAL_EXPONENT && decimal.exponent <= MAX_POSITIONAL_EXPONENT)
        write_positional(out, &decimal);
    else
        sprintf(out, "%c%s%se%+03d", decimal.digits[0], decimal.length > 1 ? "." : "",
                decimal.digits + 1, decimal.exponent);
}

struct element_text element_print(const fw_tensor *tensor, size_t index)
{
    const size_t size = fw_dtype_size(tensor->dtype);
    const size_t unused_bits = 64 - 8 * size;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)tensor->data + index * size, size);

    struct element_text printed;
    switch (dtype_kind(tensor->dtype)) {
    case KIND_BOOL:
        sprintf(printed.text, "%s", bits ? "True" : "False");
        break;
    case KIND_SIGNED:
        sprintf(printed.text, "%" PRId64, (int64_t)(bits << unused_bits) >> unused_bits);
        break;
    case KIND_UNSIGNED:
        sprintf(printed.text, "%" PRIu64, bits);
        break;
    case KIND_FLOAT:
        write_float(printed.text, tensor->dtype, float_value(tensor->dtype, bits));
        break;
    }
    return printed;
}
