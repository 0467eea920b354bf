#include "client/command/call.h"
#include "client/command/commands/commands.h"
#include "client/command/job.h"
#include "client/command/targets.h"

static fw_status check_eval(const struct options *options, fw_error *error)
{
    TRY(job_check(options, error));
    return targets_check(&options->targets, options->json, error);
}

static fw_status deliver(const struct options *options, struct targets *targets,
                         const fw_response *response, fw_error *error)
{
    TRY(targets_deliver(targets, response, options->json, error));
    if (!options->json)
        return FW_OK;
    printf("{\"outputs\": [");
    for (size_t i = 0; i < fw_response_tensor_count(response); i++) {
        fputs(i > 0 ? ", " : "", stdout);
        TRY(targets_print_json(targets, response, i, error));
    }
    printf("]}\n");
    return FW_OK;
}

static fw_status evaluate(const struct options *options, const struct targets *targets,
                          fw_response **response, fw_error *error)
{
    struct job job;
    fw_status status = job_build(&job, &options->operands, JOB_EVAL, error);
    if (status == FW_OK) {
        targets_direct(targets, job.request);
        status = call_once(options, job.request, response, error);
    }
    job_free(&job);
    return status;
}

static fw_status run_eval(const struct options *options, fw_error *error)
{
    struct targets targets;
    fw_response *response = NULL;
    fw_status status = targets_open(&targets, &options->targets, error);
    if (status == FW_OK)
        status = evaluate(options, &targets, &response, error);
    if (status == FW_OK)
        status = deliver(options, &targets, response, error);
    fw_response_free(response);
    targets_free(&targets);
    return status;
}

const struct command command_eval = {
    .name = "eval",
    .synopsis = JOB_SYNOPSIS " [-o TARGET]...",
    .summary = "Compute an expression, and print or save its outputs",
    .details = JOB_HELP
    "A TARGET is a .npy file, - for standard output, or @/name to keep it in the daemon.\n"
    "@/name[100:] overwrites that tensor's rows from 100 on, as many as the output has.\n"
    "\n"
    "Examples:\n"
    "  fusewire eval 'sum(x * x)' x=data.npy\n"
    "  fusewire eval 'mean(x, axis=0), var(x, axis=0)' x=data.npy -o mean.npy -o var.npy\n"
    "  fusewire eval 'd = x - mean(x); d * scale' x=@/data scale=0.5 -o @/centered\n"
    "  fusewire eval 'table[5:7] * 2' table=@/table -o '@/table[5:]'\n"
    "  fusewire eval -f softmax.py x=data.npy -o out.npy\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = OPTION_BIT(FILE) | OPTION_BIT(OUTPUT),
    .check = check_eval,
    .run = run_eval,
};
