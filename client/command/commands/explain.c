#include "client/command/call.h"
#include "client/command/commands/commands.h"
#include "client/command/job.h"
#include "client/command/text/json.h"
#include "client/command/text/print.h"

static void print_lines(const char *text)
{
    const size_t length = strlen(text);
    printf("%s%s", text, length > 0 && text[length - 1] == '\n' ? "" : "\n");
}

static void print_plan(const fw_response *response)
{
    const size_t kernel_count = fw_response_kernel_count(response);
    printf("outputs:     ");
    for (size_t i = 0; i < fw_response_tensor_count(response); i++) {
        fputs(i > 0 ? ", " : "", stdout);
        print_type(stdout, fw_response_tensor(response, i));
    }
    printf("\npeak memory: ");
    print_size(stdout, fw_response_peak_bytes(response));
    printf("\nkernels:     %zu\n", kernel_count);

    for (size_t i = 0; i < kernel_count; i++) {
        const fw_kernel *kernel = fw_response_kernel(response, i);
        printf("\nkernel %zu of %zu\n", i + 1, kernel_count);
        print_lines(kernel->schedule);
        putchar('\n');
        print_lines(kernel->source);
    }
}

static json_t *kernel_to_json(const fw_response *response, size_t index)
{
    const fw_kernel *kernel = fw_response_kernel(response, index);
    return json_pack("{s:o, s:o}", "schedule", json_from_text(kernel->schedule), "source",
                     json_from_text(kernel->source));
}

static json_t *plan_to_json(const fw_response *response)
{
    json_t *outputs = json_list(response, fw_response_tensor_count(response), json_describe_tensor);
    json_t *kernels = json_list(response, fw_response_kernel_count(response), kernel_to_json);
    return json_pack("{s:o, s:I, s:o}", "outputs", outputs, "peak_bytes",
                     (json_int_t)fw_response_peak_bytes(response), "kernels", kernels);
}

static fw_status run_explain(const struct options *options, fw_error *error)
{
    struct job job;
    fw_status status = job_build(&job, &options->operands, JOB_PREPARE, error);
    if (status == FW_OK)
        status = call_and_show(options, job.request, print_plan, plan_to_json, error);
    job_free(&job);
    return status;
}

const struct command command_explain = {
    .name = "explain",
    .synopsis = JOB_SYNOPSIS,
    .summary = "Show an expression's plan and CUDA kernels, without running it",
    .details =
        JOB_HELP "Only the dtypes and shapes of tensors are used.\n"
                 "\n"
                 "Example:\n"
                 "  fusewire explain 'x / sum(x, axis=1, keepdims=True)' 'x=float32[4096,1024]'\n",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = OPTION_BIT(FILE),
    .check = job_check,
    .run = run_explain,
};
