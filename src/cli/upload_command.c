#include "cli/upload_command.h"

#include "base/complain.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/worker.h"
#include "cli/command.h"
#include "cli/options/getopt_tables.h"
#include "cli/options/help.h"
#include "fleet/uploader.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct arguments {
    struct sb_upload_options upload;
    struct sb_tags labels;
    const char *kept_names[SB_TAGS_MAX];
    uint64_t patience_ns;
    bool watch, quiet, help;
};

static int keep_label(struct arguments *arguments, const char *name)
{
    size_t *count = &arguments->upload.policy.kept_count;

    if (*count == SB_COUNT_OF(arguments->kept_names))
        return sb_fail(E2BIG, "at most %d labels can be kept", SB_TAGS_MAX);
    if (!*name || strlen(name) > SB_TAG_MAX_NAME_BYTES || strchr(name, '='))
        return sb_fail(EINVAL, "--keep-label takes the name of a label");
    arguments->kept_names[(*count)++] = name;
    return 0;
}

static int apply_option(struct arguments *arguments, int option, const char *word)
{
    switch (option) {
    case SB_OPTION_URL:
        arguments->upload.url = optarg;
        return 0;
    case SB_OPTION_SERVICE:
        arguments->upload.policy.service = optarg;
        return 0;
    case SB_OPTION_WATCH:
        arguments->watch = true;
        return 0;
    case SB_OPTION_LABEL:
        return sb_tags_add(&arguments->labels, optarg);
    case SB_OPTION_KEEP_LABEL:
        return keep_label(arguments, optarg);
    case SB_OPTION_TIMEOUT:
        return sb_duration_parse(optarg, &arguments->upload.timeout_ns);
    case SB_OPTION_RETRY_FOR:
        return sb_duration_parse(optarg, &arguments->patience_ns);
    case 'q':
        arguments->quiet = true;
        return 0;
    case 'h':
        arguments->help = true;
        return 0;
    case ':':
        return sb_fail(EINVAL, "%s needs a value", word);
    default:
        /* What follows the = could be a secret. */
        return sb_fail(EINVAL, "unknown option %.*s", (int)strcspn(word, "="), word);
    }
}

static int parse(int argc, char **argv, struct arguments *arguments)
{
    struct sb_getopt_tables tables;

    sb_getopt_tables_init(&tables, SB_COMMAND_UPLOAD, ":");
    for (int option; (option = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;)
        if (apply_option(arguments, option, argv[optind - 1]) < 0)
            return -EINVAL;
    if (arguments->help)
        return 0;
    if (argc - optind != 1)
        return sb_fail(EINVAL, "give one spool directory");
    if (!arguments->upload.url || !arguments->upload.policy.service)
        return sb_fail(EINVAL, "--url and --service are required");
    if (arguments->upload.timeout_ns == 0)
        return sb_fail(EINVAL, "--timeout must be above zero");
    arguments->upload.directory = argv[optind];
    return 0;
}

static int watch_until_signalled(struct sb_uploader *uploader, struct sb_upload_totals *totals)
{
    sigset_t endings;
    int received;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    int result = sb_uploader_start(uploader);
    if (result == 0)
        sigwait(&endings, &received);
    *totals = sb_uploader_finish(uploader);
    return result;
}

static int upload(const struct arguments *arguments)
{
    struct sb_uploader *uploader;
    struct sb_upload_totals totals;
    int result = sb_uploader_create(&arguments->upload, &uploader);

    if (result < 0) {
        sb_complain("%s", sb_last_error());
        return result == -EINVAL ? SB_EXIT_USAGE : SB_EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    result = arguments->watch ? watch_until_signalled(uploader, &totals)
                              : sb_uploader_drain(uploader, arguments->patience_ns, &totals);
    sb_uploader_destroy(uploader);
    if (result < 0)
        sb_complain("%s", sb_last_error());
    if (!arguments->quiet && (result == 0 || totals.sent + totals.refused + totals.waiting > 0)) {
        sb_upload_totals_print(&totals);
        sb_warn_of_spool_losses(arguments->upload.directory);
    }
    bool incomplete = totals.refused > 0 || totals.some_unreadable;
    return result < 0 || (incomplete && !arguments->watch) ? SB_EXIT_FAILURE : 0;
}

int sb_upload_command(int argc, char **argv)
{
    struct sb_credentials credentials;
    struct arguments arguments = {
        .upload = { .credentials = &credentials,
                    .policy = { .labels = &arguments.labels, .kept_names = arguments.kept_names },
                    .timeout_ns = SB_UPLOAD_DEFAULT_TIMEOUT_NS },
        .patience_ns = 20 * SB_NS_PER_S,
    };
    int status = 0;

    if (sb_credentials_take(&credentials) < 0 || parse(argc, argv, &arguments) < 0) {
        sb_complain("%s; see `stackbeat upload --help`", sb_last_error());
        status = SB_EXIT_USAGE;
    } else if (arguments.help) {
        sb_help_print(SB_COMMAND_UPLOAD);
    } else {
        status = upload(&arguments);
    }
    sb_tags_deinit(&arguments.labels);
    sb_credentials_deinit(&credentials);
    return status;
}
