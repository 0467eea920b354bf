#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>

#include "server/store/store.h"

/* A tensor stands for a number here: its length. */
#define ABSENT (-1)

static struct engine *engine;
static struct tenant *tenant;
static struct scope shared_names;
static struct store store;
static struct arena arena;
static fw_error error;

static struct client {
    struct scope names;
    struct mailbox mailbox;
    int wakes;
} clients[2];

static void count_wake(void *client)
{
    ((struct client *)client)->wakes++;
}

static int set_up(void **state)
{
    (void)state;
    store_init(&store);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i].wakes = 0;
        mailbox_init(&clients[i].mailbox, count_wake, &clients[i]);
    }
    return engine_open(&(struct engine_options){.device = "cpu"}, &engine, &error) != FW_OK ||
           !(tenant = tenant_new(engine));
}

static int tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        scope_clear(&clients[i].names);
    scope_clear(&shared_names);
    arena_free(&arena);
    const bool leaked = engine_counters(engine).device_bytes_used > 0;
    engine_close(engine);
    return leaked;
}

static struct transaction *make(int client)
{
    struct transaction *transaction = ARENA_NEW(&arena, struct transaction, 1);
    transaction->store = &store;
    transaction->shared_names = &shared_names;
    transaction->private_names = &clients[client].names;
    transaction->mailbox = &clients[client].mailbox;
    return transaction;
}

/* `claims` lists names with '<' in front to read them, '>' to write them and '~' to edit them, as
 * in
 * "<x >/y". */
static struct transaction *describe(int client, const char *claims)
{
    struct transaction *transaction = make(client);
    transaction->claims = ARENA_NEW(&arena, struct name_claim, strlen(claims));
    for (; *claims; claims += strspn(claims, " ")) {
        const size_t length = strcspn(claims, " ");
        transaction->claims[transaction->claim_count++] = (struct name_claim){
            .name = {claims + 1, length - 1}, .writes = *claims != '<', .edits = *claims == '~'};
        claims += length;
    }
    return transaction;
}

static struct transaction *begin(int client, const char *claims)
{
    struct transaction *transaction = describe(client, claims);
    assert_int_equal(transaction_begin(transaction, &error), FW_OK);
    return transaction;
}

static int64_t value_read(const struct transaction *transaction, size_t index)
{
    assert_true(transaction_has_read(transaction));
    const struct tensor *tensor = transaction->claims[index].tensor;
    return tensor ? tensor_type(tensor)->shape.sizes[0] : ABSENT;
}

static void commit(struct transaction *transaction, int64_t value)
{
    assert_true(transaction_can_commit(transaction));
    const struct tensor_type type = {FW_UINT8, {1, {value}}};
    for (size_t i = 0; i < transaction->claim_count && value != ABSENT; i++) {
        if (transaction->claims[i].writes)
            assert_int_equal(tensor_new(tenant, &type, &transaction->claims[i].tensor, &error),
                             FW_OK);
    }
    transaction_commit(transaction);
    transaction_end(transaction);
}

static void expect_read(struct transaction *transaction, int64_t value)
{
    assert_int_equal(value_read(transaction, 0), value);
    transaction_end(transaction);
}

static void a_read_sees_earlier_writes_and_no_later_ones(void **state)
{
    (void)state;
    struct transaction *first = begin(0, ">x");
    struct transaction *read = begin(0, "<x");
    struct transaction *second = begin(0, ">x");
    assert_false(transaction_has_read(read));
    commit(first, 1);
    commit(second, 2);
    expect_read(read, 1);
    expect_read(begin(0, "<x"), 2);
    assert_int_equal(clients[0].wakes, 0);
}

static void overwrites_run_at_once_and_commit_in_order(void **state)
{
    (void)state;
    commit(begin(0, ">x"), 1);
    struct transaction *first = begin(0, "<x >y");
    struct transaction *second = begin(0, "<x >y");
    assert_true(transaction_has_read(first) && transaction_has_read(second));
    assert_false(transaction_can_commit(second));
    commit(first, 2);
    assert_ptr_equal(mailbox_take(&clients[0].mailbox), second);
    commit(second, 3);
    expect_read(begin(0, "<y"), 3);
}

static void updates_from_two_threads_take_turns(void **state)
{
    (void)state;
    commit(begin(0, ">/a >/b"), 1);
    struct transaction *first = begin(0, "</a </b >/a >/b");
    struct transaction *second = begin(1, "</b </a >/b >/a");
    assert_false(transaction_has_read(second));
    commit(first, value_read(first, 0) + 1);
    assert_int_equal(clients[1].wakes, 1);
    assert_ptr_equal(mailbox_take(&clients[1].mailbox), second);
    assert_null(mailbox_take(&clients[1].mailbox));
    commit(second, value_read(second, 1) + 1);
    expect_read(begin(0, "</b"), 3);
}

static void a_transaction_that_ends_early_changes_nothing(void **state)
{
    (void)state;
    commit(begin(0, ">/x"), 1);
    struct transaction *front = begin(0, ">/x >/new");
    struct transaction *middle = begin(1, "</x >/x");
    struct transaction *read = begin(1, "</x");
    transaction_end(middle);
    assert_false(transaction_has_read(read));
    transaction_end(front);
    expect_read(read, 1);
    assert_null(mailbox_take(&clients[1].mailbox));
    assert_int_equal(shared_names.count, 1);
}

static void writing_a_name_twice_is_refused(void **state)
{
    (void)state;
    struct transaction *transaction = describe(0, "<x >x >y >x");
    assert_int_equal(transaction_begin(transaction, &error), FW_INVALID_ARGUMENT);
    transaction_end(transaction);
    assert_int_equal(clients[0].names.count, 0);
}

static void edits_of_one_name_share_a_claim_and_exclude_a_write(void **state)
{
    (void)state;
    commit(begin(0, ">x"), 1);
    struct transaction *edits = begin(0, "~x ~x");
    assert_true(transaction_can_commit(edits));
    assert_ptr_equal(edits->claims[1].first_edit, &edits->claims[0]);
    assert_false(name_claim_is_shared(&edits->claims[0]));
    transaction_end(edits);

    static const char *const mixed[] = {"~x >x", ">x ~x"};
    for (size_t i = 0; i < COUNT_OF(mixed); i++) {
        struct transaction *transaction = describe(0, mixed[i]);
        assert_int_equal(transaction_begin(transaction, &error), FW_INVALID_ARGUMENT);
        transaction_end(transaction);
    }
}

static void an_editor_is_posted_when_its_last_reader_leaves(void **state)
{
    (void)state;
    commit(begin(0, ">/x"), 1);
    struct transaction *readers[] = {begin(0, "</x"), begin(0, "</x")};
    struct transaction *editor = begin(1, "~/x");
    struct transaction *later = begin(0, "</x");
    transaction_await_readers(editor);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_true(transaction_has_readers(editor));
        assert_null(mailbox_take(&clients[1].mailbox));
        transaction_end(readers[i]);
        transaction_note_release(readers[i]);
    }
    assert_ptr_equal(mailbox_take(&clients[1].mailbox), editor);
    assert_false(name_claim_is_shared(&editor->claims[0]));
    assert_false(transaction_has_read(later));
    transaction_commit(editor);
    transaction_end(editor);
    assert_false(store.has_editors);
    expect_read(later, 1);
}

static void another_name_is_not_a_reader_to_wait_for(void **state)
{
    (void)state;
    commit(begin(0, ">x"), 1);
    struct transaction *alias = begin(0, "<x >y");
    alias->claims[1].tensor = tensor_retain(alias->claims[0].tensor);
    transaction_commit(alias);
    transaction_end(alias);

    struct transaction *editor = begin(0, "~x");
    assert_true(name_claim_is_shared(&editor->claims[0]));
    assert_false(transaction_has_readers(editor));
    commit(begin(0, ">y"), ABSENT);
    assert_false(name_claim_is_shared(&editor->claims[0]));
    transaction_end(editor);
}

static void a_listing_shows_what_its_client_would_read(void **state)
{
    (void)state;
    commit(begin(1, ">hidden"), 1);
    struct transaction *earlier = begin(1, ">/x");
    struct transaction *listing = make(0);
    assert_int_equal(transaction_begin_all(listing, &arena, &error), FW_OK);
    commit(begin(0, ">later"), 2);
    commit(earlier, 3);
    assert_int_equal(listing->claim_count, 1);
    expect_read(listing, 3);
}

static void many_names_are_kept_and_dropped(void **state)
{
    (void)state;
    char claims[32];
    for (int i = 0; i < 1000; i++) {
        snprintf(claims, sizeof claims, ">%d", i);
        commit(begin(0, claims), i);
    }
    for (int i = 0; i < 1000; i++) {
        snprintf(claims, sizeof claims, "<%d >%d", i, i);
        struct transaction *drop = begin(0, claims);
        assert_int_equal(value_read(drop, 0), i);
        commit(drop, ABSENT);
    }
    assert_int_equal(clients[0].names.count, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_read_sees_earlier_writes_and_no_later_ones),
        TEST(overwrites_run_at_once_and_commit_in_order),
        TEST(updates_from_two_threads_take_turns),
        TEST(a_transaction_that_ends_early_changes_nothing),
        TEST(writing_a_name_twice_is_refused),
        TEST(edits_of_one_name_share_a_claim_and_exclude_a_write),
        TEST(an_editor_is_posted_when_its_last_reader_leaves),
        TEST(another_name_is_not_a_reader_to_wait_for),
        TEST(a_listing_shows_what_its_client_would_read),
        TEST(many_names_are_kept_and_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
