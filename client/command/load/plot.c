#include "client/command/load/plot.h"

#include <math.h>

#define WIDTH 720
#define HEIGHT 420
#define LEFT 80.0
#define RIGHT 590.0
#define TOP 20.0
#define BOTTOM 360.0
#define MOST_RATE_TICKS 6
#define LEGEND_STEP 18.0

/* Rates start at 0, and latencies span whole powers of ten. */
struct axes {
    double rate_step;
    int rate_ticks;
    int lowest_power, highest_power;
};

static bool is_shown(const struct plot_point *point)
{
    return point->requests_per_second > 0 && point->p50_us > 0;
}

/* The least of 1, 2 and 5 times a power of ten that reaches `least`. */
static double round_step(double least)
{
    const double power = pow(10, floor(log10(least)));
    const double factor = least / power;
    return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

static struct axes fit_axes(const struct plot_point *points, size_t count)
{
    double most_rate = 1;
    double least_us = INFINITY;
    double most_us = 1;
    for (const struct plot_point *point = points; point < points + count; point++) {
        if (!is_shown(point))
            continue;
        most_rate = MAX(most_rate, point->requests_per_second);
        least_us = MIN(least_us, point->p50_us);
        most_us = MAX(most_us, point->p99_us);
    }
    const double step = round_step(most_rate / MOST_RATE_TICKS);
    const int lowest_power = (int)floor(log10(MIN(least_us, most_us)));
    return (struct axes){step, (int)ceil(most_rate / step), lowest_power,
                         MAX((int)ceil(log10(most_us)), lowest_power + 1)};
}

static double x_of(const struct axes *axes, double rate)
{
    return LEFT + (RIGHT - LEFT) * rate / (axes->rate_step * axes->rate_ticks);
}

static double y_of(const struct axes *axes, double latency_us)
{
    return BOTTOM - (BOTTOM - TOP) * (log10(latency_us) - axes->lowest_power) /
                        (axes->highest_power - axes->lowest_power);
}

static void write_label(FILE *out, double x, double y, const char *anchor, double number)
{
    fprintf(out, "<text x='%.1f' y='%.1f' text-anchor='%s'>%.10g</text>\n", x, y, anchor, number);
}

static void write_axes(FILE *out, const struct axes *axes)
{
    for (int tick = 0; tick <= axes->rate_ticks; tick++) {
        const double x = x_of(axes, tick * axes->rate_step);
        fprintf(out, "<path d='M%.1f %.1fV%.1f' stroke='#ddd'/>\n", x, TOP, BOTTOM);
        write_label(out, x, BOTTOM + 20, "middle", tick * axes->rate_step);
    }
    for (int power = axes->lowest_power; power <= axes->highest_power; power++) {
        const double y = y_of(axes, pow(10, power));
        fprintf(out, "<path d='M%.1f %.1fH%.1f' stroke='#ddd'/>\n", LEFT, y, RIGHT);
        write_label(out, LEFT - 8, y + 4, "end", pow(10, power));
    }
    fprintf(out,
            "<text x='%.1f' y='%.1f' text-anchor='middle'>requests a second</text>\n"
            "<text transform='translate(16 %.1f) rotate(-90)' text-anchor='middle'>"
            "latency, &#181;s: p50 solid, p99 dashed</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 45, (TOP + BOTTOM) / 2);
}

static void write_curve(FILE *out, const struct axes *axes, const struct plot_point *points,
                        size_t count, bool is_tail)
{
    fprintf(out, "<polyline fill='none' stroke='currentColor' stroke-width='2'%s points='",
            is_tail ? " stroke-dasharray='5 4'" : "");
    for (const struct plot_point *point = points; point < points + count; point++) {
        if (is_shown(point))
            fprintf(out, "%.1f,%.1f ", x_of(axes, point->requests_per_second),
                    y_of(axes, is_tail ? point->p99_us : point->p50_us));
    }
    fputs("'/>\n", out);
}

static void write_line(FILE *out, const struct axes *axes, const struct plot_point *points,
                       size_t count, size_t number)
{
    static const char *const colors[] = {"#0072b2", "#d55e00", "#009e73",
                                         "#cc79a7", "#e69f00", "#56b4e9"};
    const size_t first = points[0].clients;
    const size_t last = points[count - 1].clients;
    fprintf(out, "<g color='%s' fill='currentColor'>\n", colors[number % COUNT_OF(colors)]);
    write_curve(out, axes, points, count, false);
    write_curve(out, axes, points, count, true);
    for (const struct plot_point *point = points; point < points + count; point++) {
        if (is_shown(point))
            fprintf(out,
                    "<circle cx='%.1f' cy='%.1f' r='3.5'><title>clients %zu, %.0f/s, p50 %.1f, "
                    "p99 %.1f</title></circle>\n",
                    x_of(axes, point->requests_per_second), y_of(axes, point->p50_us),
                    point->clients, point->requests_per_second, point->p50_us, point->p99_us);
    }
    fprintf(out, "<text x='%.1f' y='%.1f'>%zu", RIGHT + 12,
            TOP + LEGEND_STEP * (double)(number + 1), first);
    if (last != first)
        fprintf(out, " to %zu", last);
    fprintf(out, " client%s</text>\n</g>\n", first == 1 && last == 1 ? "" : "s");
}

void plot_write(FILE *out, const struct plot_point *points, size_t count, size_t line_length)
{
    const struct axes axes = fit_axes(points, count);
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, HEIGHT);
    write_axes(out, &axes);
    for (size_t start = 0; start < count; start += line_length)
        write_line(out, &axes, points + start, MIN(line_length, count - start),
                   start / line_length);
    fputs("</svg>\n", out);
}
