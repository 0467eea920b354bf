/* Shapes a kernel that tallies. Each block fills and empties a table of its own, so blocks are
 * large and few, and go along their rows for as long as they can. */
#include "engine/schedule/survey.h"

/* Before the cells of a sum of floats. */
#define HEADER_WORDS 96

/* Shared memory comes out of the cache that loads pass through, so spare copies leave this much. */
#define SPARE_SHARE 2

/* With fewer, a block would waste part of each sector of a row of columns. */
#define FEWEST_TEAMS 8
#define MOST_TEAMS 128

/* For each thread, to be worth a block. */
#define FEWEST_ELEMENTS 32

/* For each thread, of which a processor has only half as many as it could. */
#define BYTES_IN_FLIGHT 64

/* Blocks that do not fit the device evenly come in at least this many waves. */
#define WAVES 4

/* Terms and keys that a thread keeps take registers. */
#define MOST_KEPT_BYTES 96
#define MOST_UNROLL 16

/* Cells that count do not carry. */
#define MOST_ELEMENTS_PER_BLOCK (INT64_C(1) << 31)

int64_t schedule_table_words(const struct device_limits *limits)
{
    return limits->shared_bytes / WORD_BYTES - KERNEL_MOST_TALLIES * (HEADER_WORDS + 1);
}

bool schedule_keeps_terms(const struct kernel *kernel, const struct store *store)
{
    return store->fold == OP_ADD && kernel->values[store->value].dtype != FW_BOOL;
}

static bool has_digits(const struct kernel *kernel, const struct store *store)
{
    return tally_entries(kernel->values[store->value].dtype) > 1;
}

/* With `slack`, floats have room for that many more digits. */
static int key_words(const struct kernel *kernel, const struct store *store, int slack)
{
    return tally_words(store->fold, kernel->values[store->value].dtype) +
           (has_digits(kernel, store) ? slack : 0);
}

/* For one column of cells. */
static double words_of(const struct kernel *kernel, const struct store *store, int slack)
{
    return (double)store->key_count * key_words(kernel, store, slack);
}

static double all_words(const struct kernel *kernel, int slack)
{
    double words = 0;
    for (int i = 0; i < kernel->store_count; i++)
        words += words_of(kernel, &kernel->stores[i], slack);
    return words;
}

bool schedule_tallies_together(const struct kernel *a, const struct kernel *b,
                               const struct device_limits *limits)
{
    const double rows = domain_points(&a->domain, domain_axes(&a->domain, AXIS_KEPT));
    const double room = (double)schedule_table_words(limits) / MIN(rows, FEWEST_TEAMS);
    return a->store_count + b->store_count <= KERNEL_MOST_TALLIES &&
           (all_words(a, 0) + all_words(b, 0) <= room ||
            MIN(all_words(a, 0), all_words(b, 0)) > room);
}

static int choose_teams(const struct survey *survey, double room)
{
    const struct kernel *kernel = survey->kernel;
    const double words = all_words(kernel, 0);
    const int most = (int)MIN(kernel->kept.points, MIN(MOST_TEAMS, survey->block_threads));
    if (words * most <= room || words * MIN(most, FEWEST_TEAMS) > room)
        return most;
    return fit((int64_t)(room / words), FEWEST_TEAMS, most);
}

static void give_all_keys_cells(struct schedule *schedule, const struct kernel *kernel, double room)
{
    const double elements = (double)kernel->row.points / (double)schedule->splits;
    const double spare = MIN(room / SPARE_SHARE / schedule->teams, elements);
    const int slack = all_words(kernel, 2) <= spare ? 2 : 0;
    const int copies = fit((int64_t)(spare / all_words(kernel, slack)), 1,
                           fit(WARP_THREADS / schedule->teams, 1, WARP_THREADS));
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        struct cells *cells = &schedule->cells[i];
        *cells = (struct cells){.window =
                                    has_digits(kernel, store) ? key_words(kernel, store, slack) : 1,
                                .columns = copies * schedule->teams,
                                .first_word = schedule->shared_bytes / WORD_BYTES};
        const int words = HEADER_WORDS + (int)words_of(kernel, store, slack) * cells->columns;
        schedule->shared_bytes += ROUND_UP(words, 2) * WORD_BYTES;
    }
}

static void give_some_keys_cells(struct schedule *schedule, const struct kernel *kernel,
                                 double room)
{
    const int most_words = 2 * sizeof(uint64_t) / WORD_BYTES;
    const int count = fit((int64_t)room / SPARE_SHARE / most_words / kernel->store_count, 2, 4096);
    for (int i = 0; i < kernel->store_count; i++) {
        schedule->cells[i] =
            (struct cells){.count = count, .first_word = schedule->shared_bytes / WORD_BYTES};
        schedule->shared_bytes += count * most_words * WORD_BYTES;
    }
}

/* Blocks that all have one slab of a large table keep it in the cache, so those take turns. */
static void split_among_processors(struct schedule *schedule, const struct survey *survey,
                                   int resident, bool takes_turns)
{
    const struct kernel *kernel = survey->kernel;
    const int64_t at_once = (int64_t)survey->limits->processors * resident;
    const int64_t blocks = teams_tiles_along_kept(schedule, kernel);
    const int64_t wanted = blocks * WAVES * 2 <= at_once ? at_once : WAVES * at_once;
    const int64_t tiles = teams_tiles_along_row(schedule, kernel);
    schedule->may_split = true;
    schedule->splits_are_adjacent = takes_turns;
    schedule->splits = MAX(MIN(takes_turns ? at_once : wanted / blocks, tiles),
                           DIVIDE_UP(kernel->row.points, MOST_ELEMENTS_PER_BLOCK));
}

/* For each thread and tile. */
static int choose_elements(const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    int64_t kept_bytes = 0;
    for (int i = 0; i < kernel->store_count; i++) {
        const struct store *store = &kernel->stores[i];
        if (schedule_keeps_terms(kernel, store))
            kept_bytes +=
                WORD_BYTES + MAX(tally_term_bytes(kernel->values[store->value].dtype), WORD_BYTES);
    }
    const int64_t for_registers =
        MIN(BYTES_IN_FLIGHT / survey->fetched_bytes, MOST_KEPT_BYTES / MAX(kept_bytes, 1));
    return fit(MIN(for_registers, 2 * MOST_TILE_COST / survey->element_cost), 1, MOST_TILE_COST);
}

void tallies_form(struct schedule *schedule, const struct survey *survey)
{
    const struct kernel *kernel = survey->kernel;
    const struct device_limits *limits = survey->limits;
    double room = (double)schedule_table_words(limits);
    struct survey narrowed = *survey;
    narrowed.most_lanes = choose_elements(survey);
    if (!schedule->is_columns)
        vectors_choose(schedule, &narrowed);
    schedule->teams = schedule->is_columns ? choose_teams(survey, room) : 1;
    const double words = all_words(kernel, 0) * schedule->teams;

    /* Short rows take smaller blocks, if several of those fit on a processor. */
    const double threads = MAX((double)kernel->row.points * schedule->teams / FEWEST_ELEMENTS, 1);
    const int resident = fit((int64_t)MIN(limits->block_threads / threads, room / words), 1,
                             limits->block_threads / survey->block_threads);
    room /= resident;
    schedule->members = limits->block_threads / resident / schedule->teams;
    schedule->fewest_resident = resident;
    schedule->unroll = MIN(narrowed.most_lanes / schedule->lanes, MOST_UNROLL);
    const bool has_slabs =
        words > room && !schedule->is_columns && kernel->kept.points <= limits->processors;
    split_among_processors(schedule, survey, resident, has_slabs);
    (words <= room ? give_all_keys_cells : give_some_keys_cells)(schedule, kernel, room);
}
