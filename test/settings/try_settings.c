/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * try_settings FILE SECONDS [ADDRESS...]
 *
 * Tries rc_mlx5, or what TRY_TRANSPORT names, on mlx5_0:1 under each line of FILE. That has,
 * between unit separators, the name of a setting to print and then VARIABLE=VALUE items. Each line
 * has a process of its own, since stock aborts or hangs on some. That says whether a RoCE peer at
 * each IP address is reachable, moves and checks data, and prints what it saw. TRY_PATH numbers the
 * path that its endpoints take.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <uct/api/uct.h>
#include <unistd.h>

enum {
    LONGEST = 1 << 17, /* more than any segment that works */
    MESSAGES = 24,
    TAG = 7,
    ADDRESS_ROOM = 64
};

static uct_component_h component;
static uct_md_h md;
static uct_worker_h worker;
static uct_iface_h iface;
static uct_iface_attr_t attr;
static uct_ep_h eps[2];
static uint8_t device_address[ADDRESS_ROOM];

static struct {
    uint8_t source[LONGEST + MESSAGES], target[LONGEST];
} memory;
static uct_mem_h memh;
static uct_rkey_t rkey;

/* Of the messages in flight. Number N holds the source from offset N. */
static size_t lengths[MESSAGES], arrived, tagged_bytes;

static __attribute__((noreturn)) void end(const char *verdict)
{
    printf("verdict %s\n", verdict);
    _exit(EXIT_SUCCESS);
}

static void require(bool condition, const char *verdict)
{
    if (!condition)
        end(verdict);
}

static void progress(void)
{
    if (uct_worker_progress(worker) == 0)
        usleep(20);
}

/* True if the call is to be made again. */
static bool must_wait(ssize_t status)
{
    require(status >= 0 || status == UCS_ERR_NO_RESOURCE, "failed");
    if (status < 0)
        progress();
    return status < 0;
}

static ucs_status_t on_error(void *arg, uct_ep_h ep, ucs_status_t status)
{
    (void)arg, (void)ep, (void)status;
    end("failed");
}

static ucs_status_t on_message(void *arg, void *data, size_t length, unsigned flags)
{
    (void)arg, (void)flags;
    require(arrived < MESSAGES && length == lengths[arrived] &&
                memcmp(data, memory.source + arrived, length) == 0,
            "corrupt");
    arrived++;
    return UCS_OK;
}

static ucs_status_t on_tagged(void *arg, void *data, size_t length, unsigned flags, uct_tag_t tag,
                              uint64_t immediate, void **context)
{
    (void)arg, (void)flags, (void)immediate, (void)context;
    require(tag == TAG && tagged_bytes + length <= LONGEST &&
                memcmp(data, memory.source + tagged_bytes, length) == 0,
            "corrupt");
    tagged_bytes += length;
    return UCS_OK;
}

static ucs_status_t on_rendezvous(void *arg, unsigned flags, uint64_t tag, const void *header,
                                  unsigned header_length, uint64_t address, size_t length,
                                  const void *key)
{
    (void)arg, (void)flags, (void)tag, (void)header, (void)header_length, (void)address;
    (void)length, (void)key;
    end("corrupt");
}

static size_t pack(void *into, void *arg)
{
    const uct_iov_t *iov = arg;

    memcpy(into, iov->buffer, iov->length);
    return iov->length;
}

static void unpack(void *arg, const void *data, size_t length)
{
    memcpy(arg, data, length);
}

static void on_completion(uct_completion_t *completion)
{
    require(completion->status == UCS_OK, "failed");
}

static uct_iov_t piece(uint8_t *start, size_t limit)
{
    return (uct_iov_t){start, limit < LONGEST ? limit : LONGEST, memh, 0, 1};
}

static void flush(void)
{
    ucs_status_t status;

    while (must_wait(status = uct_ep_flush(eps[0], 0, NULL)) || status == UCS_INPROGRESS)
        progress();
}

static void check_target(size_t length)
{
    flush();
    require(memcmp(memory.target, memory.source, length) == 0, "corrupt");
    memset(memory.target, 0, length);
}

/* The longest of each kind, and more messages than a small window or queue holds. */
static void send_messages(void)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        bool is_short = i % 2 != 0 && attr.cap.am.max_short >= sizeof(uint64_t);
        uct_iov_t iov =
            piece(memory.source + i, is_short ? attr.cap.am.max_short : attr.cap.am.max_bcopy);

        lengths[i] = iov.length = i < 4 || iov.length < 40 ? iov.length : 40;
        while (must_wait(is_short ? uct_ep_am_short_iov(eps[0], 0, &iov, 1)
                                  : uct_ep_am_bcopy(eps[0], 0, pack, &iov, 0))) {
        }
    }
    while (arrived < MESSAGES)
        progress();
    if (!(attr.cap.flags & UCT_IFACE_FLAG_TAG_EAGER_BCOPY))
        return;

    uct_iov_t iov = piece(memory.source, attr.cap.tag.eager.max_bcopy);
    while (must_wait(uct_ep_tag_eager_bcopy(eps[0], TAG, 0, pack, &iov, 0))) {
    }
    while (tagged_bytes < iov.length)
        progress();
}

static void put_and_get(void)
{
    static uct_completion_t completion = {on_completion, 100, UCS_OK};
    uintptr_t source = (uintptr_t)memory.source;
    uintptr_t target = (uintptr_t)memory.target;

    uct_iov_t iov = piece(memory.source, attr.cap.put.max_bcopy);
    while (must_wait(uct_ep_put_bcopy(eps[0], pack, &iov, target, rkey))) {
    }
    check_target(iov.length);
    while (must_wait(
        uct_ep_get_bcopy(eps[0], unpack, memory.target, iov.length, source, rkey, &completion))) {
    }
    check_target(iov.length);

    iov = piece(memory.source, 20000);
    while (must_wait(uct_ep_put_zcopy(eps[0], &iov, 1, target, rkey, &completion))) {
    }
    check_target(iov.length);
    iov = piece(memory.target, attr.cap.get.max_zcopy < 20000 ? attr.cap.get.max_zcopy : 20000);
    if (iov.length < attr.cap.get.min_zcopy)
        return;
    while (must_wait(uct_ep_get_zcopy(eps[0], &iov, 1, source, rkey, &completion))) {
    }
    check_target(iov.length);
}

static const char *transport(void)
{
    return getenv("TRY_TRANSPORT") ?: "rc_mlx5";
}

/* Which prefix a setting answers to depends on its table and on the version of UCX. */
static void print_setting(uct_iface_config_t *config, const char *setting)
{
    static const char *const tables[] = {"RC_RC_IB_",    "RC_IB_",    "IB_",    "RC_RC_", "RC_",
                                         "DC_RC_RC_IB_", "DC_RC_IB_", "DC_RC_", "DC_",    ""};
    char name[128];
    char value[512];

    for (size_t i = 0; i < sizeof(tables) / sizeof(*tables) && *setting != '\0'; i++) {
        snprintf(name, sizeof(name), "%s%.100s", tables[i], setting);
        if (uct_config_get(config, name, value, sizeof(value)) == UCS_OK) {
            printf("printed %s\n", value);
            return;
        }
    }
}

static void open_interface(const char *setting)
{
    uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB |
                      UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {transport(), "mlx5_0:1"},
        .err_handler = on_error,
        .eager_cb = on_tagged,
        .rndv_cb = on_rendezvous};
    uct_md_config_t *md_config = NULL;
    uct_iface_config_t *config = NULL;
    ucs_async_context_t *async = NULL;

    require(uct_md_config_read(component, NULL, NULL, &md_config) == UCS_OK &&
                uct_md_open(component, "mlx5_0", md_config, &md) == UCS_OK &&
                uct_md_iface_config_read(md, transport(), NULL, NULL, &config) == UCS_OK,
            "unreadable");
    print_setting(config, setting);
    require(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async) == UCS_OK &&
                uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker) == UCS_OK &&
                uct_iface_open(md, worker, &params, config, &iface) == UCS_OK &&
                uct_iface_query(iface, &attr) == UCS_OK &&
                uct_iface_get_device_address(iface, (uct_device_addr_t *)device_address) == UCS_OK,
            "refused");
    uct_iface_set_am_handler(iface, 0, on_message, NULL, 0);
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

static unsigned path_index(void)
{
    return strtoul(getenv("TRY_PATH") ?: "0", NULL, 10) % attr.dev_num_paths;
}

static void connect_to_own_iface(uint8_t address[ADDRESS_ROOM])
{
    uct_ep_params_t params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR |
                                            UCT_EP_PARAM_FIELD_IFACE_ADDR |
                                            UCT_EP_PARAM_FIELD_PATH_INDEX,
                              .path_index = path_index(),
                              .iface = iface,
                              .dev_addr = (uct_device_addr_t *)device_address,
                              .iface_addr = (uct_iface_addr_t *)address};

    require(uct_iface_get_address(iface, (uct_iface_addr_t *)address) == UCS_OK &&
                uct_ep_create(&params, &eps[0]) == UCS_OK,
            "refused");
}

static void connect_two_endpoints(uint8_t addresses[2][ADDRESS_ROOM])
{
    uct_ep_params_t params = {.field_mask =
                                  UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_PATH_INDEX,
                              .iface = iface,
                              .path_index = path_index()};

    for (int i = 0; i < 2; i++)
        require(uct_ep_create(&params, &eps[i]) == UCS_OK &&
                    uct_ep_get_address(eps[i], (uct_ep_addr_t *)addresses[i]) == UCS_OK,
                "refused");
    for (int i = 0; i < 2; i++)
        require(uct_ep_connect_to_ep(eps[i], (uct_device_addr_t *)device_address,
                                     (uct_ep_addr_t *)addresses[1 - i]) == UCS_OK,
                "refused");
}

/* Returns the number of the first endpoint's QP, or of the DCT. */
static uint32_t connect_to_self(void)
{
    uint8_t addresses[2][ADDRESS_ROOM] = {{0}};
    uint8_t key[ADDRESS_ROOM];
    uct_rkey_bundle_t bundle = {0};

    if (attr.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE)
        connect_to_own_iface(addresses[0]);
    else
        connect_two_endpoints(addresses);
    require(uct_md_mem_reg(md, &memory, sizeof(memory), UCT_MD_MEM_ACCESS_ALL, &memh) == UCS_OK &&
                uct_md_mkey_pack(md, memh, key) == UCS_OK &&
                uct_rkey_unpack(component, key, &bundle) == UCS_OK,
            "refused");
    rkey = bundle.rkey;
    return addresses[0][0] | addresses[0][1] << 8 | addresses[0][2] << 16;
}

typedef bool query_t(uint32_t qp, const char *name, uint64_t *value);

/* What the network sees of the settings. */
static void print_attributes(uint32_t qp, const char *of)
{
    static const char *const names[] = {
        "sl",        "traffic_class", "hop_limit",     "path_mtu",   "timeout",  "retry_count",
        "rnr_retry", "min_rnr_timer", "max_rd_atomic", "pkey_index", "gid_index"};
    query_t *query = dlsym(RTLD_DEFAULT, "mlx5sim_qp_attribute");
    uint64_t value;
    Dl_info library;

    dladdr((void *)iface->ops.iface_query, &library);
    printf("transport %s\n", strstr(basename(library.dli_fname), "rcx") ? "rcx" : "stock");
    printf("queue %sqp %u\n", of, qp);
    printf("attribute paths %u\n", attr.dev_num_paths);
    printf("attribute max_bcopy %zu\n", attr.cap.am.max_bcopy);
    printf("attribute tags %d\n", (attr.cap.flags & UCT_IFACE_FLAG_TAG_EAGER_BCOPY) != 0);
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        if (!query(qp, names[i], &value))
            errx(EXIT_FAILURE, "the simulator has no attribute %s", names[i]);
        /* A RoCE QP that DEVX made has no place for the two bits of ECN. */
        printf("attribute %s%s %lu\n", of, names[i],
               strcmp(names[i], "traffic_class") ? value : value & ~3);
    }
}

/* The simulator numbers QPs in turn, and a DCI that has sent shows its destination. */
static void print_attributes_of_a_dci(uint32_t dct)
{
    query_t *query = dlsym(RTLD_DEFAULT, "mlx5sim_qp_attribute");
    uint64_t is_dci, target;

    for (uint32_t qp = dct - 40; qp != dct + 40; qp++) {
        if (query(qp, "dci", &is_dci) && is_dci && query(qp, "dest_qp", &target) && target == dct) {
            print_attributes(qp, "dci_");
            return;
        }
    }
}

/* A RoCE address is a byte of flags and a GID, which an IPv4 address ends. Sends nothing. */
static void print_reach(const char *ip)
{
    uint8_t peer[ADDRESS_ROOM];
    uint8_t iface_address[ADDRESS_ROOM];

    memcpy(peer, device_address, sizeof(peer));
    uct_iface_get_address(iface, (uct_iface_addr_t *)iface_address);
    if (inet_pton(AF_INET, ip, peer + 13) != 1 && inet_pton(AF_INET6, ip, peer + 1) != 1)
        errx(EXIT_FAILURE, "%s is no IP address", ip);
    printf("reaches %s %d\n", ip,
           uct_iface_is_reachable(iface, (uct_device_addr_t *)peer,
                                  (uct_iface_addr_t *)iface_address) != 0);
}

static void try_line(char *line, char **peers)
{
    const char *setting = strsep(&line, "\x1f");

    for (char *value; (value = strsep(&line, "\x1f")) != NULL && *value != '\0';) {
        const char *name = strsep(&value, "=");

        setenv(name, value, 1);
    }
    open_interface(setting);
    for (; *peers != NULL; peers++)
        print_reach(*peers);

    const uint32_t qp = connect_to_self();
    print_attributes(qp, "");
    send_messages();
    if (attr.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE)
        print_attributes_of_a_dci(qp);
    put_and_get();
    end("works");
}

static void find_component(void)
{
    uct_component_h *components;
    unsigned count = 0;

    uct_query_components(&components, &count);
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t about = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};

        if (uct_component_query(components[i], &about) == UCS_OK && strcmp(about.name, "ib") == 0)
            component = components[i];
    }
    if (component == NULL)
        errx(EXIT_FAILURE, "UCX has no ib component");
    uct_release_component_list(components);
}

int main(int argc, char **argv)
{
    FILE *cases = argc > 2 ? fopen(argv[1], "re") : NULL;
    char line[1024];

    if (cases == NULL)
        errx(EXIT_FAILURE, "usage: try_settings FILE SECONDS [ADDRESS...]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    find_component();
    for (size_t i = 0; i < sizeof(memory.source); i++)
        memory.source[i] = i % 251 + 1;

    long microseconds = (long)(strtod(argv[2], NULL) * 1e6);
    struct itimerval deadline = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    while (fgets(line, sizeof(line), cases) != NULL) {
        int status;
        pid_t child = fork();

        if (child == 0) {
            line[strcspn(line, "\n")] = '\0';
            setitimer(ITIMER_REAL, &deadline, NULL);
            try_line(line, argv + 3);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            err(EXIT_FAILURE, "cannot run a case");
        if (status != 0)
            printf("verdict %s\n",
                   WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "crashed");
    }
    fclose(cases);
    return EXIT_SUCCESS;
}
