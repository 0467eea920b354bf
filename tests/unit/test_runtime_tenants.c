/* How tenants share device memory and the steward, and how memory goes back to the system. */
#include <unistd.h>

#include "engine/runtime/runtime.h"
#include "tests/unit/support/fake_gpu.h"
#include "tests/unit/support/rig.h"

static struct budget budget;
static struct budget_share shares[3];
static fw_error error;

struct waiter {
    struct claim claim;
    bool is_granted;
    fw_status refusal;
};

static void on_claim(struct claim *claim, const fw_error *failure)
{
    struct waiter *waiter = CONTAINER_OF(claim, struct waiter, claim);
    waiter->is_granted = !failure;
    waiter->refusal = failure ? failure->status : FW_OK;
}

static bool ask(size_t share, struct waiter *waiter, size_t size_bytes)
{
    *waiter = (struct waiter){.claim = {.size_bytes = size_bytes, .notify = on_claim}};
    if (budget_claim(&shares[share], &waiter->claim, &error) == CLAIM_GRANTED)
        waiter->is_granted = true;
    return waiter->is_granted;
}

static void give_back(size_t share, const struct waiter *waiter)
{
    budget_release(&shares[share], waiter->claim.size_bytes, waiter->claim.size_bytes);
}

static int open_budget(void **state)
{
    (void)state;
    budget_init(&budget, 100 * MIB);
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        budget_share_init(&shares[i], &budget);
    return 0;
}

static void a_tenant_at_its_quota_holds_up_only_itself(void **state)
{
    (void)state;
    struct waiter running, waiting, later, others;
    budget_set_quota(&shares[0], 40 * MIB);
    assert_true(ask(0, &running, 30 * MIB));
    assert_false(ask(0, &waiting, 30 * MIB));
    assert_false(ask(0, &later, MIB));
    assert_true(ask(1, &others, 30 * MIB));
    give_back(0, &running);
    assert_true(waiting.is_granted && later.is_granted);
}

static void tenants_take_turns_however_many_claims_one_has(void **state)
{
    (void)state;
    struct waiter greedy[3], modest;
    for (size_t i = 0; i < COUNT_OF(greedy); i++)
        assert_int_equal(ask(0, &greedy[i], 60 * MIB), i == 0);
    assert_false(ask(1, &modest, 60 * MIB));
    give_back(0, &greedy[0]);
    give_back(0, &greedy[1]);
    assert_true(modest.is_granted);
    assert_false(greedy[2].is_granted);
}

static void only_a_trifle_overtakes_a_claim_that_lacks_the_devices_memory(void **state)
{
    (void)state;
    struct waiter running, large, medium, trifle;
    assert_true(ask(0, &running, 60 * MIB));
    assert_false(ask(0, &large, 90 * MIB));
    assert_false(ask(1, &medium, 20 * MIB));
    assert_true(ask(2, &trifle, 4 * KIB));
    give_back(0, &running);
    assert_true(large.is_granted);
    assert_false(medium.is_granted);
}

static void a_lowered_quota_refuses_what_was_waiting(void **state)
{
    (void)state;
    struct waiter running, waiting;
    assert_true(ask(0, &running, 60 * MIB));
    assert_false(ask(0, &waiting, 60 * MIB));
    budget_set_quota(&shares[0], 10 * MIB);
    assert_int_equal(waiting.refusal, FW_RESOURCE_EXHAUSTED);
    assert_int_equal(budget_take(&shares[0], 1, &error), FW_RESOURCE_EXHAUSTED);
}

static atomic_int trims;
static atomic_size_t kept_by_trim_bytes;

static void count_trim(struct backend *backend, size_t kept_bytes)
{
    (void)backend;
    kept_by_trim_bytes = kept_bytes;
    trims++;
}

static struct tensor *new_tensor(size_t size_bytes)
{
    const struct tensor_type type = {FW_UINT8, {1, {(int64_t)size_bytes}}};
    struct tensor *tensor = NULL;
    assert_int_equal(tensor_new(rig_tenant, &type, &tensor, &error), FW_OK);
    return tensor;
}

static void memory_goes_back_after_a_whole_spell_without_need(void **state)
{
    (void)state;
    static struct backend_functions functions;
    struct rig rig;
    rig_open(&rig, true, (struct engine_options){.max_device_bytes = GIB});
    functions = *fake_gpu.backend.functions;
    functions.trim = count_trim;
    fake_gpu.backend.functions = &functions;

    struct tensor *kept = new_tensor(MIB);
    for (int spell = 0; spell < 3; spell++) {
        tensor_release(new_tensor(64 * MIB));
        engine_trim(rig.engine);
    }
    assert_false(rig.engine->trim.is_busy || trims > 0);
    engine_trim(rig.engine);
    await_count(&trims, 1);
    assert_int_equal(kept_by_trim_bytes, MIB);
    engine_trim(rig.engine);
    tensor_release(kept);
    rig_close(&rig);
    assert_int_equal(trims, 1);
}

static atomic_int pieces_allowed;
static atomic_int pieces_begun;

static fw_status pin_when_allowed(struct backend *backend, void *start, size_t size_bytes,
                                  fw_error *unused)
{
    (void)backend, (void)start, (void)size_bytes, (void)unused;
    await_count(&pieces_allowed, ++pieces_begun);
    return FW_OK;
}

static void unpin_nothing(struct backend *backend, void *start)
{
    (void)backend, (void)start;
}

static void a_small_region_does_not_wait_for_all_of_anothers_large_one(void **state)
{
    (void)state;
    static struct backend_functions functions;
    struct rig rig;
    rig_open(&rig, true, (struct engine_options){0});
    functions = *fake_gpu.backend.functions;
    functions.pin_piece = pin_when_allowed;
    functions.unpin_piece = unpin_nothing;
    fake_gpu.backend.functions = &functions;

    struct region *regions[2];
    struct outcome large, small;
    lane_share(rig.lane, 4 * BACKEND_PIECE_BYTES, &regions[0], rig_expect(&large, 0));
    struct completion others = rig_expect(&small, 1);
    others.tenant = tenant_new(rig.engine);
    lane_share(rig.lane, 1, &regions[1], others);
    pieces_allowed = 2;
    assert_int_equal(rig_await(&rig, &small), FW_OK);
    assert_false(large.done);
    pieces_allowed = 100;
    assert_int_equal(rig_await(&rig, &large), FW_OK);
    assert_int_equal(tenant_counters(others.tenant).shared_bytes_used, getpagesize());
    for (size_t i = 0; i < COUNT_OF(regions); i++)
        region_release(regions[i]);
    rig_close(&rig);
}

#define ON_BUDGET(test) cmocka_unit_test_setup(test, open_budget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BUDGET(a_tenant_at_its_quota_holds_up_only_itself),
        ON_BUDGET(tenants_take_turns_however_many_claims_one_has),
        ON_BUDGET(only_a_trifle_overtakes_a_claim_that_lacks_the_devices_memory),
        ON_BUDGET(a_lowered_quota_refuses_what_was_waiting),
        cmocka_unit_test(memory_goes_back_after_a_whole_spell_without_need),
        cmocka_unit_test(a_small_region_does_not_wait_for_all_of_anothers_large_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
