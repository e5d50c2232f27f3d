/*
 * A program behind a flow: relay FEED. It answers each client's line with its length, and tells of
 * what comes back for itself. It ends when the flow does.
 */
#include <stdio.h>

#include <nictune/feed.h>

int main(int argc, char **argv)
{
	uint8_t data[NT_FEED_MAX_BYTES];
	struct nt_feed_ticket ticket;
	struct nt_feed feed;
	int len = nt_feed_open(&feed, argv[1], true);

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (len)
		return 1;
	len = nt_feed_send(&feed, (struct nt_feed_ticket){.tag = 77}, "to nobody", 9);
	while (len >= 0 || len == -EAGAIN || len == -ENOMSG) {
		if ((len = nt_feed_receive(&feed, &ticket, data)) == -ENOMSG)
			printf("dropped %d\n", (int)ticket.tag);
		else if (len >= 0)
			nt_feed_send(&feed, ticket, data,
				     (size_t)sprintf((char *)data, "%d bytes", len));
		else
			usleep(200);
	}
	puts(strerror(-len));
	nt_feed_close(&feed);
	return 0;
}
