// actors.c on the C++ Actor Framework 0.17: caf_ring ACTORS TOKENS THREADS WINDOW_US.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

struct alignas(128) link_state {
	std::atomic<uint64_t> passed{0};
	caf::actor next;
};

static caf::behavior pass_tokens(caf::event_based_actor *self, link_state *own)
{
	return {[=](uint64_t hops) {
		self->send(own->next, hops + 1);
		own->passed.store(own->passed.load(std::memory_order_relaxed) + 1,
				  std::memory_order_relaxed);
	}};
}

static uint64_t passed_after(const std::vector<link_state> &links, std::chrono::microseconds time)
{
	uint64_t all = 0;

	std::this_thread::sleep_for(time);
	for (const link_state &one : links)
		all += one.passed;
	return all;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return EXIT_FAILURE;

	std::vector<link_state> links(std::stoul(argv[1]));
	std::chrono::microseconds window(std::stoul(argv[4]));
	caf::actor_system_config config;

	config.set("scheduler.max-threads", std::stoul(argv[3]));

	caf::actor_system system(config);

	for (size_t i = 0; i < links.size(); i++)
		links[i].next = system.spawn(pass_tokens, &links[(i + 1) % links.size()]);
	for (size_t token = 0; token < std::stoul(argv[2]); token++)
		caf::anon_send(links[token % links.size()].next, uint64_t{0});

	uint64_t before = passed_after(links, window / 4);
	auto opened = std::chrono::steady_clock::now();
	uint64_t passed = passed_after(links, window) - before;
	std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - opened;

	std::printf("{\"mops\": %f}\n", passed / took.count());
	std::fflush(stdout);
	// The tokens never stop, so the system would never shut down.
	std::_Exit(EXIT_SUCCESS);
}
