/* From a node's description to DPDK's arguments. Nothing here starts DPDK. */
#include <stdio.h>

#include "fabric/dpdk/eal_args.h"
#include "support.h"

#define COMMON "nictune --no-shconf --no-telemetry --iova-mode=va --log-level=*:error --lcores=0@3"
#define TO_CLIENT "'address': '198.51.100.3', 'peers': ['client']"
#define TO_HOST "'address': '198.51.100.4', 'peers': ['host']"

enum machine {
	BARE = 0,
	HUGEPAGES = 1,
	AUXILIARY = 2
};

static json_t *load(const char *text)
{
	char copy[8192];

	snprintf(copy, sizeof(copy), "%s", text);
	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';

	json_t *value = json_loads(copy, 0, NULL);

	assert_non_null(value);
	return value;
}

/* The arguments after the common ones, or else the error. */
static const char *outcome(const char *description, int machine)
{
	static struct nt_error error;
	static char line[8192];
	struct nt_nic_conf nics[NT_MAX_NICS];
	struct nt_eal_args args;
	json_t *node = load(description);
	char *end = line;

	nt_error_clear(&error);

	int count = nt_nic_confs_parse(json_object_get(node, "nics"), &error, nics);
	struct nt_eal_conf conf = {3,
				   json_object_get(node, "eal"),
				   nics,
				   (unsigned)count,
				   machine & HUGEPAGES,
				   machine & AUXILIARY,
				   NULL};
	int err = count < 0 ? count : nt_eal_args_build(&conf, &error, &args);

	json_decref(node);
	if (err) {
		assert_int_equal(err, -EINVAL);
		return error.text;
	}
	for (int i = 0; i < args.count; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), args.values[i]);
	assert_null(args.values[args.count]);
	assert_memory_equal(line, COMMON, strlen(COMMON));
	return line + sizeof(COMMON);
}

static void memory_is_chosen_unless_arguments_are_given(void **state)
{
	assert_string_equal(outcome("{}", BARE), "--no-pci --no-huge -m 384");
	assert_string_equal(outcome("{'eal': null, 'nics': null}", HUGEPAGES),
			    "--no-pci --in-memory -m 384");
	assert_string_equal(outcome("{'eal': ['-m', '64']}", HUGEPAGES), "--no-pci -m 64");
}

static void only_named_devices_are_allowed(void **state)
{
	assert_string_equal(
		outcome("{'eal': [], 'nics': [{'interface': 'eth1', " TO_CLIENT "}]}", AUXILIARY),
		"--no-pci -a auxiliary:");
	assert_string_equal(
		outcome("{'eal': [], 'nics': [{'pci': '0000:03:00.1', 'function': null, "
			"'mac': null, 'args': 'mprq_en=1', " TO_CLIENT "}]}",
			AUXILIARY),
		"-a 0000:03:00.1,mprq_en=1 -a auxiliary:");
	assert_string_equal(outcome("{'eal': [], 'nics': [{'function': 'mlx5_core.sf.4', " TO_CLIENT
				    "}, {'function': 'mlx5_core.sf.5', " TO_HOST "}]}",
				    AUXILIARY),
			    "--no-pci -a auxiliary:mlx5_core.sf.4 -a auxiliary:mlx5_core.sf.5");
}

static void a_bad_description_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{"{'eal': [1]}", "list of strings"},
		{"{'eal': '-m'}", "list of strings"},
		{"{'nics': {}}", "must be a list"},
		{"{'nics': [{}, {}, {}, {}]}", "at most 3"},
		{"{'nics': [{" TO_CLIENT "}]}", "exactly one"},
		{"{'nics': [{'pci': '03:00.0', 'interface': 'a', " TO_CLIENT "}]}", "exactly one"},
		{"{'nics': [{'pci': 'net_null0', " TO_CLIENT "}]}", "a PCI address"},
		{"{'nics': [{'function': 'mlx5_core.sf.4', " TO_CLIENT "}]}", "not installed"},
		{"{'nics': [{'interface': 'a', 'args': 1, " TO_CLIENT "}]}", "`args`"},
		{"{'nics': [{'interface': 'a', 'queues': 17, " TO_CLIENT "}]}", "1 to 16"},
		{"{'nics': [{'mac': '01:00:5e:00:00:01', " TO_CLIENT "}]}", "`mac`"},
		{"{'nics': [{'interface': 'a', 'address': '224.0.0.1'}]}", "`address`"},
		{"{'nics': [{'interface': 'a', 'address': '192.0.2.1', 'peers': ['x']}]}", "roles"},
		{"{'nics': [{'interface': 'a', " TO_HOST "}, {'interface': 'b', " TO_HOST "}]}",
		 "port 2 needs peers of its own"},
		{"{'nics': [{'interface': 'a', " TO_HOST "}, {'interface': 'a', " TO_CLIENT "}]}",
		 "a device of its own"},
	};
	char huge[6000];

	for (size_t i = 0; i < NT_COUNT(cases); i++)
		if (!strstr(outcome(cases[i][0], BARE), cases[i][1]))
			fail_msg("%s gave: %s", cases[i][0], outcome(cases[i][0], BARE));
	snprintf(huge, sizeof(huge), "{'eal': ['%5000s']}", "");
	assert_non_null(strstr(outcome(huge, BARE), "too long"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_is_chosen_unless_arguments_are_given),
		cmocka_unit_test(only_named_devices_are_allowed),
		cmocka_unit_test(a_bad_description_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
