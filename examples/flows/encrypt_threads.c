/* A program whose threads have encrypt_fed.py encrypt their blocks: encrypt_threads FEED */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include <nictune/feed.h>

#define THREADS 4
#define REQUESTS 300

static void *work(void *path)
{
	uint8_t request[32] = {0}, answer[NT_FEED_MAX_BYTES];
	struct nt_feed_ticket ticket;
	struct nt_feed feed;
	int result = nt_feed_open(&feed, path, false);

	for (uint64_t sent = 0, received = 0; received < REQUESTS && result >= 0;) {
		memcpy(request, &sent, sizeof(sent));
		if (sent < REQUESTS && !nt_feed_send(&feed, (struct nt_feed_ticket){.tag = sent},
						     request, sizeof(request)))
			sent++;
		else if ((result = nt_feed_receive(&feed, &ticket, answer)) >= 0)
			received++;
		else if (result == -EAGAIN)
			result = sched_yield();
	}
	nt_feed_close(&feed);
	return result < 0 ? strerror(-result) : NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	void *failure = NULL;

	for (int i = 0; i < THREADS; i++)
		if (argc != 2 || pthread_create(&threads[i], NULL, work, argv[1]))
			return 2;
	for (int i = 0; i < THREADS && !failure; i++)
		pthread_join(threads[i], &failure);
	puts(failure ? failure : "all encrypted");
	return failure != NULL;
}
